#pragma once

#include "core/simd/simd.h"

BITMILL_KERNEL_BEGIN

// Copies `count` ids and returns their end. It works in steps of `Step`, and so may read and write
// up to `Step` ids past the end.
template <size_t Step = 8>
inline u32* copy_ids(const u32* from, size_t count, u32* to) {
  size_t at = 0;
  do {
    simd::copy<Step * sizeof(u32)>(to + at, from + at);
  } while ((at += Step) < count);
  return to + count;
}

BITMILL_KERNEL_END
