#pragma once

#include <cmath>

#include "core/image.h"

namespace bitmill::forest {

// The ways to score some rows. All add each row's leaves in the order of the trees.
enum class Way : u8 {
  kRowByRow,  // one row descends many trees at once
  kDescend,   // a block of rows descends one tree at once
  kSweep,     // each split of a tree is applied to a block of rows
  kPrune,     // the same, after the splits on shared features have been decided once
  kCheapest,
};

// Estimates in nanoseconds for each tree, from the figures of compiler/costs.py.
class Costs {
 public:
  Costs(const Image& image, size_t input_count)
      : shares_(image.array<double>("shares", input_count)),
        levels_(image.real("levels")),
        lone_row_(image.real("lone_row")),
        descent_(image.real("descent")),
        block_(image.real("block")),
        sweep_(image.real("sweep")),
        step_(image.real("step")),
        visit_(image.real("visit")),
        addition_(image.real("addition")) {}

  // The fraction of all splits that read an input.
  double share(size_t input) const { return shares_[input]; }

  double of(Way way, size_t rows) const {
    if (way == Way::kRowByRow) return rows * lone_row_;
    if (way == Way::kDescend) return block_ + rows * descent_;
    return (vectors(rows) + kReading) * sweep_ + rows * addition_;
  }

  Way for_unrelated(size_t rows) const {
    return std::min({Way::kRowByRow, Way::kDescend, Way::kSweep},
                    [&](Way a, Way b) { return of(a, rows) < of(b, rows); });
  }

  double of_unrelated(size_t rows) const { return of(for_unrelated(rows), rows); }

  // The leaves of a pruned tree, if the fraction `varying` of the branches fork at each level.
  double pruned_leaves(double varying) const { return std::pow(1 + varying, levels_); }

  double of_pruned(size_t rows, double varying) const {
    const double leaves = pruned_leaves(varying);
    const double visits = leaves + (varying > 0 ? (leaves - 1) / varying : levels_);
    return visits * visit_ + (vectors(rows) + kReading) * leaves * step_ + rows * addition_;
  }

 private:
  static constexpr double kReading = 2.5;  // reading a step costs as much as this many vectors

  static size_t vectors(size_t rows) { return (rows + 31) / 32; }

  std::span<const double> shares_;
  double levels_, lone_row_, descent_, block_, sweep_, step_, visit_, addition_;
};

}  // namespace bitmill::forest
