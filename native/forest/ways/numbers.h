// Turns a numeric input's values into the words and bytes of its two slots (rank_tables.h).
#pragma once

#include "core/simd/look_ups.h"
#include "forest/bins.h"
#include "forest/search.h"

BITMILL_KERNEL_BEGIN
namespace ways {

inline void bin_numbers(std::span<const double> thresholds, const double* values, size_t count,
                        forest::NumericSlots to) {
  u32 below[forest::kMaxBlockRows];
  if (thresholds.size() <= 8) {  // too few to search
    std::fill_n(below, count, 0);
    for (const double threshold : thresholds) {
      for (size_t row = 0; row < count; ++row) below[row] += threshold < values[row];
    }
  } else if (!simd::count_below(thresholds, values, count, below)) {
    forest::count_below(thresholds, values, count, below);
  }

  const u32 threshold_count = thresholds.size();
  for (u32 side = 0; side < 2; ++side) {
    u32* __restrict const words = to.words[side];
    i8* __restrict const bytes = to.bytes[side];
    for (size_t row = 0; row < count; ++row) {
      words[row] = forest::Bins::to_word(values[row], below[row], threshold_count, side);
      bytes[row] = forest::Bins::to_byte(words[row]);
    }
  }
}

}  // namespace ways
BITMILL_KERNEL_END
