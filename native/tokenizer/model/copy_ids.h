#pragma once

#include "core/simd/simd.h"

BITMILL_KERNEL_BEGIN

// Copies in steps of `Step` ids, and so up to that many too many. Returns the end of the others.
template <size_t Step = 8>
inline u32* copy_ids(const u32* from, size_t count, u32* to) {
  size_t at = 0;
  do {
    simd::copy<Step * sizeof(u32)>(to + at, from + at);
  } while ((at += Step) < count);
  return to + count;
}

BITMILL_KERNEL_END
