#pragma once

#include "core/types.h"

namespace bitmill::forest {

// How many of the sorted keys are below a value. Each round loads three keys side by side, since a
// single search waits for memory most of the time.
template <class Key>
u32 count_below(std::span<const Key> keys, Key value) {
  const Key* at = keys.data();
  size_t size = keys.size();
  for (size_t gap; (gap = size / 4); size -= 3 * gap)
    at += gap * ((at[gap - 1] < value) + (at[2 * gap - 1] < value) + (at[3 * gap - 1] < value));
  u32 count = at - keys.data();
  for (size_t i = 0; i < size; ++i) count += at[i] < value;
  return count;
}

// The same for each of many values. Several binary searches advance together.
template <class Key>
void count_below(std::span<const Key> keys, const Key* values, size_t count, u32* counts) {
  constexpr size_t kLanes = 8;
  size_t row = 0;
  for (; row + kLanes <= count && !keys.empty(); row += kLanes) {
    const Key* at[kLanes];
    std::ranges::fill(at, keys.data());
    for (size_t size = keys.size(), half; (half = size / 2); size -= half) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kLanes; ++i)
        at[i] = at[i][half] < values[row + i] ? at[i] + half : at[i];
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes; ++i)
      counts[row + i] = at[i] - keys.data() + (*at[i] < values[row + i]);
  }
  for (; row < count; ++row) counts[row] = count_below(keys, values[row]);
}

}  // namespace bitmill::forest
