#pragma once
#include <cassert>
#include <cstddef>
#include <vector>

namespace shock {

using Index = int;
using Real = double;

template <typename T>
class Field {
 public:
  Field(Index rows, Index columns, T value) : columns_(columns), values_(std::size_t(rows) * columns, value) {}
  T &operator()(Index i, Index j) { return values_[offset(i, j)]; }
  const T &operator()(Index i, Index j) const { return values_[offset(i, j)]; }
  Index rows() const;
  std::vector<T> &values() { return values_; }

 private:
  std::size_t offset(Index i, Index j) const { return static_cast<std::size_t>(i) * columns_ + j; }
  Index columns_;
  std::vector<T> values_;
};

template <typename T>
Index Field<T>::rows() const {
  assert(columns_ > 0);
  const std::size_t all = values_.size();
  return all / columns_;
}

}  // namespace shock
