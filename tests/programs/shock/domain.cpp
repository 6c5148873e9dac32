#include "domain.hpp"

#include <cmath>

namespace shock {

Domain::Domain(Index rows, int rank) : energy_(rows, kColumns, 1.0), material_(rank == 1 ? "helium" : "air") {
  elements_ = rows * kColumns;
  for (Index id = 0; id < 6; id++) cells.push_back({id, 1.5 * id, {1.0 * id, 2.0 * id, 3.0 * id}});
  for (int item = 0; item < 300; item++) work.push_back(item);
  work.pop_front();
  inlet = std::make_unique<Cell>(cells[2]);
}

Real Domain::gamma() const {
  if (material_ == "helium") return constants.at("helium");
  return constants.at("air");
}

void Domain::applyPressure(Index i, Index j) {
  Real before = e(i, j);  // @cell
  e(i, j) = std::sqrt(before) * 1.5;
}

}  // namespace shock
