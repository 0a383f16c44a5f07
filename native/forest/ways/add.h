// Adds the values of the branches in which rows have ended.
#pragma once

#include "core/simd/look_ups.h"
#include "forest/kernels.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// A row's sum stays in a register for all of the trees.
template <size_t Trees, class Sum>
void add_each(const std::span<const Sum>* values, const forest::Branches* branches, size_t rows,
              Sum* __restrict sums) {
  const Sum* tables[Trees];
  for (size_t tree = 0; tree < Trees; ++tree) tables[tree] = values[tree].data();
#pragma GCC unroll 2
  for (size_t row = 0; row < rows; ++row) {
    Sum sum = sums[row];
#pragma GCC unroll 8
    for (size_t tree = 0; tree < Trees; ++tree)
      sum += tables[tree][simd::scalar<size_t>(branches[tree][row])];
    sums[row] = sum;
  }
}

template <class Sum>
void add_branches(std::span<const std::span<const Sum>> values, const forest::Branches* branches,
                  size_t rows, Sum* sums) {
  if constexpr (simd::kMostLookedUp > 0) {
    if (std::ranges::all_of(values,
                            [](auto own) { return own.size_bytes() <= simd::kMostLookedUp; })) {
      for (size_t tree = 0; tree < values.size(); ++tree)
        simd::add_looked_up(values[tree], branches[tree], rows, sums);
      return;
    }
  }
  if (values.size() == forest::kTreesAdded)
    return add_each<forest::kTreesAdded>(values.data(), branches, rows, sums);
  for (size_t tree = 0; tree < values.size(); ++tree)
    add_each<1>(&values[tree], branches + tree, rows, sums);
}

}  // namespace ways
BITMILL_KERNEL_END
