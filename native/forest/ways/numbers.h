// Turns a numeric input's values into the words and bytes of its two slots (rank_tables.h).
#pragma once

#include <cmath>

#include "core/simd/look_ups.h"
#include "forest/bins.h"
#include "forest/search.h"

BITMILL_KERNEL_BEGIN
namespace ways {

inline void bin_numbers(std::span<const double> thresholds, const double* values, size_t count,
                        forest::NumericSlots to) {
  u32 below[forest::kMaxBlockRows];
  if (!simd::count_below(thresholds, values, count, below))
    forest::count_below(thresholds, values, count, below);

  const u32 greatest = thresholds.size() + 1;
  u32 *__restrict const left = to.words[0], *__restrict const right = to.words[1];
  for (size_t row = 0; row < count; ++row) {
    const bool is_missing = std::isnan(values[row]);
    left[row] = is_missing ? 0 : below[row] + 1;
    right[row] = is_missing ? greatest : below[row] + 1;
  }
  for (size_t slot = 0; slot < 2; ++slot) {
    for (size_t row = 0; row < count; ++row) to.bytes[slot][row] = forest::Bins::to_byte(to.words[slot][row]);
  }
}

}  // namespace ways
BITMILL_KERNEL_END
