// The vector primitives of the instruction set being compiled. portable.h says what each one does.
#pragma once

#ifdef BITMILL_ISA_AVX512
#include "core/simd/avx512.h"
#elif defined(BITMILL_ISA_AVX2)
#include "core/simd/avx2.h"
#elif defined(BITMILL_ISA_NEON)
#include "core/simd/neon.h"
#else
#include "core/simd/portable.h"
#endif

BITMILL_KERNEL_BEGIN

inline simd::Lanes load_lanes(const u32* from) {
  simd::Lanes lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

inline void store_lanes(u32* to, simd::Lanes lanes) { std::memcpy(to, &lanes, sizeof lanes); }

// Calls `visit` with the index of each set bit, lowest first.
template <class Visit>
inline void for_each_bit(u64 bits, Visit visit) {
  for (; bits; bits &= bits - 1) visit(static_cast<size_t>(std::countr_zero(bits)));
}

// A mask moved `by` positions later; `before` is the same mask in the 64 positions before.
inline u64 later(u64 mask, u64 before, int by = 1) { return mask << by | before >> (64 - by); }

// A mask moved `by` positions earlier; `after` is the same mask in the 64 positions after.
inline u64 earlier(u64 mask, u64 after, int by = 1) { return mask >> by | after << (64 - by); }

BITMILL_KERNEL_END
