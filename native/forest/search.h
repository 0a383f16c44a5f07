#pragma once

#include "core/types.h"

namespace bitmill::forest {

// For each of `Lanes` values, how many of the sorted keys are below it. The searches advance
// together.
template <size_t Lanes, class Key>
[[gnu::always_inline]] inline void count_below(std::span<const Key> keys, const Key* values, u32* counts) {
  size_t at[Lanes]{};
  for (size_t size = keys.size(); size > 1; size -= size / 2) {
    for (size_t i = 0; i < Lanes; ++i)
      at[i] += (keys[at[i] + size / 2 - 1] < values[i]) * (size / 2);
  }
  for (size_t i = 0; i < Lanes; ++i) counts[i] = at[i] + (!keys.empty() && keys[at[i]] < values[i]);
}

template <class Key>
void count_below(std::span<const Key> keys, const Key* values, size_t count, u32* counts) {
  constexpr size_t kLanes = 8;
  size_t row = 0;
  for (; row + kLanes <= count; row += kLanes) count_below<kLanes>(keys, values + row, counts + row);
  for (; row < count; ++row) count_below<1>(keys, values + row, counts + row);
}

}  // namespace bitmill::forest
