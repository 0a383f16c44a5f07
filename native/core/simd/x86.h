// The primitives that AVX2 and AVX-512 share, since 256 bits hold all of their work.
#pragma once

#ifdef BITMILL_OVER_SIMDE
#include "simde_intrinsics.h"  // for tests
#else
// GCC 12 warns of the values that its own AVX-512 intrinsics leave undefined.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include "core/simd/shuffles.h"
#include "core/simd/target.h"
#include "core/types.h"

BITMILL_KERNEL_BEGIN
namespace simd {

inline constexpr bool kHasVectors = true;

inline __m128i load8(const void* from) {
  return _mm_loadl_epi64(static_cast<const __m128i*>(from));
}
inline __m128i load16(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
inline __m256i load32(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}
inline __m256i load16_twice(const void* from) { return _mm256_broadcastsi128_si256(load16(from)); }
inline void store16(void* to, __m128i value) { _mm_storeu_si128(static_cast<__m128i*>(to), value); }
inline void store32(void* to, __m256i value) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), value);
}
inline __m128i low_half(__m256i value) { return _mm256_castsi256_si128(value); }
inline __m128i high_half(__m256i value) { return _mm256_extracti128_si256(value, 1); }
inline __m256i each_byte(u8 value) { return _mm256_set1_epi8(static_cast<char>(value)); }

// Reduces each half of four vectors with `combine`, to one lane of that half of the result.
template <class Combine>
inline __m256i reduce_halves(const __m256i* four, Combine combine) {
  const __m256i ab =
      combine(_mm256_unpacklo_epi32(four[0], four[1]), _mm256_unpackhi_epi32(four[0], four[1]));
  const __m256i cd =
      combine(_mm256_unpacklo_epi32(four[2], four[3]), _mm256_unpackhi_epi32(four[2], four[3]));
  return combine(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
}

struct Add {
  __m256i operator()(__m256i a, __m256i b) const { return _mm256_add_epi32(a, b); }
};

struct Least {
  __m256i operator()(__m256i a, __m256i b) const { return _mm256_min_epu32(a, b); }
};

inline void weigh_words(const u8* text, const u32* begins, const u32* ends, const i16* weights,
                        u32 multiplier, u32* to) {
  const __m256i full = _mm256_set1_epi32(32);
  const __m256i sizes = _mm256_min_epu32(_mm256_sub_epi32(load32(ends), load32(begins)), full);
  u32 unused[8];
  store32(unused, _mm256_sub_epi32(full, sizes));
  asm("" : "+m"(unused));  // loading these back is cheaper than extracting them
  __m256i products[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    const __m256i word = load32(text + begins[i]) & load32(mask_of_first(32) + unused[i]);
    products[i] = _mm256_madd_epi16(word, load32(weights));
  }
  const __m256i first = reduce_halves(products, Add()), second = reduce_halves(products + 4, Add());
  const __m256i sums = _mm256_add_epi32(_mm256_blend_epi32(first, second, 0xF0),
                                        _mm256_permute2x128_si256(first, second, 0x21));
  store32(to, _mm256_mullo_epi32(_mm256_add_epi32(sums, sizes), _mm256_set1_epi32(multiplier)));
}

inline void least_of_groups(const u32* const* groups, const u32* masks, u32 limit, u32* to) {
  const __m256i all_masks = load32(masks);
  const __m256i pairs[4]{
      _mm256_set_m128i(load16(groups[4]), load16(groups[0])) ^
          _mm256_shuffle_epi32(all_masks, 0x00),
      _mm256_set_m128i(load16(groups[5]), load16(groups[1])) ^
          _mm256_shuffle_epi32(all_masks, 0x55),
      _mm256_set_m128i(load16(groups[6]), load16(groups[2])) ^
          _mm256_shuffle_epi32(all_masks, 0xAA),
      _mm256_set_m128i(load16(groups[7]), load16(groups[3])) ^
          _mm256_shuffle_epi32(all_masks, 0xFF),
  };
  store32(to, _mm256_min_epu32(reduce_halves(pairs, Least()), _mm256_set1_epi32(limit)));
}

inline u32 common_prefix(const u8* a, const u8* b) {
  return _tzcnt_u32(~_mm256_movemask_epi8(_mm256_cmpeq_epi8(load32(a), load32(b))));
}

inline void copy_first16(u8* to, const u8* from, size_t size) {
  store16(to, load16(from) & load16(mask_of_first(size)));
}

template <size_t Count>
inline u32 minimum(const u32* values) {
  __m256i eight = load32(values);
#pragma GCC unroll 8
  for (size_t i = 8; i < Count; i += 8) eight = _mm256_min_epu32(eight, load32(values + i));
  const __m128i four = _mm_min_epu32(low_half(eight), high_half(eight));
  const __m128i two = _mm_min_epu32(four, _mm_shuffle_epi32(four, 0b01001110));
  return _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32(two, 0b10110001)));
}

// Writes eight code points below U+10000 as UTF-8, and returns the end.
inline u8* eight_to_utf8(__m128i units, u8* to) {
  const __m256i codes = _mm256_cvtepu16_epi32(units);
  const __m256i two = _mm256_cmpgt_epi32(codes, _mm256_set1_epi32(0x7F));
  const __m256i three = _mm256_cmpgt_epi32(codes, _mm256_set1_epi32(0x7FF));
  const __m256i fields = _mm256_srli_epi32(codes, 12) | _mm256_slli_epi32(codes, 24) |
                         (_mm256_slli_epi32(codes, 2) & _mm256_set1_epi32(0x3F00)) |
                         (_mm256_slli_epi32(codes, 16) & _mm256_set1_epi32(0x3F0000));
  const __m256i laid_out =
      fields | (_mm256_set1_epi32(0x80C0E0) ^ (three & _mm256_set1_epi32(0x4000)));
  const u32 choices = _mm256_movemask_epi8(
      _mm256_packs_epi16(_mm256_packs_epi32(two, three), _mm256_setzero_si256()));
  const u32 low = choices & 0xFF, high = choices >> 16;
  store16(to, _mm_shuffle_epi8(low_half(laid_out), load16(&shuffles::kPackUtf8[low])));
  to += 4 + _mm_popcnt_u32(low);
  store16(to, _mm_shuffle_epi8(high_half(laid_out), load16(&shuffles::kPackUtf8[high])));
  return to + 4 + _mm_popcnt_u32(high);
}

template <class Unit>
inline u8* to_utf8(const Unit* from, u8* to) {
  __m256i units;
  if constexpr (sizeof(Unit) == 1) {
    units = _mm256_cvtepu8_epi16(load16(from));
  } else if constexpr (sizeof(Unit) == 2) {
    units = load32(from);
  } else {
    const __m256i first = load32(from), second = load32(from + 8);
    if (!_mm256_testz_si256(first | second, _mm256_set1_epi32(~0xFFFF))) return nullptr;
    units = _mm256_permute4x64_epi64(_mm256_packus_epi32(first, second), 0b11011000);
  }
  if (_mm256_testz_si256(units, _mm256_set1_epi16(~0x7F))) {
    store16(to, _mm_packus_epi16(low_half(units), high_half(units)));
    return to + 16;
  }
  const __m256i surrogates =
      _mm256_cmpeq_epi16(_mm256_srli_epi16(units, 11), _mm256_set1_epi16(0xD800 >> 11));
  if (_mm256_movemask_epi8(surrogates)) return nullptr;
  return eight_to_utf8(high_half(units), eight_to_utf8(low_half(units), to));
}

inline u16* from_utf8(const u8* from, u16* to) {
  const __m256i lead = _mm256_cvtepu8_epi16(load16(from)), six_bits = _mm256_set1_epi16(0x3F);
  const __m256i two = _mm256_slli_epi16(lead & _mm256_set1_epi16(0x1F), 6) |
                      (_mm256_cvtepu8_epi16(load16(from + 1)) & six_bits);
  const __m256i three =
      _mm256_slli_epi16(two, 6) | (_mm256_cvtepu8_epi16(load16(from + 2)) & six_bits);
  __m256i codes = _mm256_blendv_epi8(lead, two, _mm256_cmpgt_epi16(lead, _mm256_set1_epi16(0x7F)));
  codes = _mm256_blendv_epi8(codes, three, _mm256_cmpgt_epi16(lead, _mm256_set1_epi16(0xDF)));
  // As signed bytes, continuations are the values from -128 to -65.
  const u32 leads = _mm_movemask_epi8(_mm_cmpgt_epi8(load16(from), _mm_set1_epi8(-65)));
  store16(to, _mm_shuffle_epi8(low_half(codes), load16(&shuffles::kKeepLanes[leads & 0xFF])));
  store16(to + _mm_popcnt_u32(leads & 0xFF),
          _mm_shuffle_epi8(high_half(codes), load16(&shuffles::kKeepLanes[leads >> 8])));
  return to + _mm_popcnt_u32(leads);
}

}  // namespace simd
BITMILL_KERNEL_END
