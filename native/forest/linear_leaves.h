#pragma once

#include <cmath>

#include "forest/rank_tables.h"
#include "forest/rows.h"

namespace bitmill::forest {

// Leaves whose value is a constant plus a weighted sum of some features (compiler/linear.py).
class LinearLeaves {
 public:
  LinearLeaves(const Image& image, const RankTables& tables, size_t leaf_count)
      : constants_(image.array<double>("constants", leaf_count)),
        starts_(image.array<u32>("starts", leaf_count + 1)),
        columns_(image.array<u32>("columns", starts_.back())),
        weights_(image.array<double>("weights", starts_.back())),
        zero_(image.real("zero")) {
    check_table(std::ranges::is_sorted(starts_), "starts");
    const auto exists = [&](u32 column) { return column < tables.column_count; };
    check_table(std::ranges::all_of(columns_, exists), "columns");
  }

  // `otherwise` is the value for a row that lacks one of the leaf's features.
  double value(u32 leaf, const Rows& rows, size_t row, double otherwise) const {
    double sum = constants_[leaf];
    bool is_missing = false;
    for (size_t term = starts_[leaf]; term < starts_[leaf + 1]; ++term) {
      double feature;
      rows.columns[columns_[term]].read(row, 1, &feature);
      is_missing |= std::isnan(feature);
      sum += weights_[term] * (std::abs(feature) <= zero_ ? 0.0 : feature);
    }
    return is_missing ? otherwise : sum;
  }

 private:
  std::span<const double> constants_;
  std::span<const u32> starts_;  // where each leaf's terms start, and where the last leaf's end
  std::span<const u32> columns_;
  std::span<const double> weights_;
  double zero_;  // magnitudes up to this are read as 0
};

}  // namespace bitmill::forest
