#pragma once
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "field.hpp"

namespace shock {

constexpr Index kColumns = 1000;

struct Cell {
  Index id;
  Real t;
  std::array<Real, 3> position;
};

class Sized {
 public:
  Index numElem() const { return elements_; }

 protected:
  Index elements_ = 0;
};

class Domain : public Sized {
 public:
  Domain(Index rows, int rank);
  Real &e(Index i, Index j) { return energy_(i, j); }
  Field<Real> &energy() { return energy_; }
  const std::string &material() const { return material_; }
  Real gamma() const;
  Index advanceCycle() { return ++cycle_; }
  void applyPressure(Index i, Index j);

  std::vector<Cell> cells;
  std::map<std::string, Real> constants{{"air", 1.4}, {"helium", 1.66}, {"steam", 1.3}};
  std::unordered_map<int, int> owners{{7, 70}, {8, 80}};
  std::deque<int> work;
  std::unique_ptr<Cell> inlet;

 private:
  Field<Real> energy_;
  std::string material_;
  Index cycle_ = 0;
};

}  // namespace shock
