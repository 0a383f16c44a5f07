// AVX-512's intrinsics for a CPU that has only AVX2: SIMDe's, and stand-ins for those it lacks.
#pragma once

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef _mm512_kunpackd
#define _mm512_kunpackd(high, low) (uint64_t(high) << 32 | uint32_t(low))

#undef _mm512_cmpgt_epu32_mask
#define _mm512_cmpgt_epu32_mask(a, b) uint16_t(~_mm512_cmpeq_epi32_mask(_mm512_max_epu32(a, b), b))

#undef _mm512_kunpackw
#define _mm512_kunpackw(high, low) (uint32_t(high) << 16 | uint16_t(low))

template <class Vector>
__m512i widened(__m128i bytes) {
  Vector wide{};
  for (size_t i = 0; i < sizeof wide / sizeof wide[0]; ++i) wide[i] = __v16qu(bytes)[i];
  return __m512i(wide);
}
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32 widened<__v16su>
#undef _mm512_cvtepu8_epi64
#define _mm512_cvtepu8_epi64 widened<__v8du>

inline __m512i gathered(__m512i others, uint16_t mask, __m512i indices, const void* base,
                        int scale) {
  __v16su values = __v16su(others);
  for (int i = 0; i < 16; ++i) {
    const char* const from = static_cast<const char*>(base) + int64_t{__v16si(indices)[i]} * scale;
    if (mask >> i & 1) values[i] = *reinterpret_cast<const uint32_t*>(from);
  }
  return __m512i(values);
}
#undef _mm512_mask_i32gather_epi32
#define _mm512_mask_i32gather_epi32 gathered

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
