// AVX-512's intrinsics for a CPU that has only AVX2: SIMDe's, and stand-ins for those it lacks.
#pragma once

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef _mm256_cmpgt_epi8_mask
#define _mm256_cmpgt_epi8_mask(a, b) uint32_t(_mm256_movemask_epi8(_mm256_cmpgt_epi8(a, b)))

#undef _mm256_mask_cmpeq_epi8_mask
#define _mm256_mask_cmpeq_epi8_mask(mask, a, b) \
  ((mask) & uint32_t(_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b))))

#undef _mm512_cmpgt_epu32_mask
#define _mm512_cmpgt_epu32_mask(a, b) uint16_t(~_mm512_cmpeq_epi32_mask(_mm512_max_epu32(a, b), b))

#undef _mm512_kunpackw
#define _mm512_kunpackw(high, low) (uint32_t(high) << 16 | uint16_t(low))

#if SIMDE_VERSION < HEDLEY_VERSION_ENCODE(0, 7, 4)
#define _mm512_sllv_epi32(values, shifts) __m512i(__v16su(values) << __v16su(shifts))

inline __m512i compressed(__m512i others, uint16_t mask, __m512i values) {
  __v16su kept = __v16su(others);
  for (int from = 0, to = 0; from < 16; ++from) {
    if (mask >> from & 1) kept[to++] = __v16su(values)[from];
  }
  return __m512i(kept);
}
#define _mm512_mask_compress_epi32 compressed
#endif
