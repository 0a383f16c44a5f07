// The primitives on AVX-512 F, BW, DQ and VL, with those of x86.h. Skylake has no VBMI.
#pragma once

#include "core/simd/x86.h"

BITMILL_KERNEL_BEGIN
namespace simd {

inline __m512i load64(const void* from) { return _mm512_loadu_si512(from); }
inline __m512i load16_four_times(const void* from) { return _mm512_broadcast_i32x4(load16(from)); }
inline void store64(void* to, __m512i value) { _mm512_storeu_si512(to, value); }

class Block {
 public:
  explicit Block(const u8* from) : bytes_(load64(from)) {}

  void store(u8* to) const { store64(to, bytes_); }

  u64 equals(u8 value) const { return _mm512_cmpeq_epi8_mask(bytes_, each(value)); }
  u64 at_least(u8 value) const { return _mm512_cmpge_epu8_mask(bytes_, each(value)); }
  u64 has_bit(int bit) const { return _mm512_test_epi8_mask(bytes_, each(1 << bit)); }

  // A shuffle gives zero where the index has its top bit, which picks one half of the set.
  u64 in_set(const u8* set) const {
    const __m512i row = _mm512_shuffle_epi8(load16_four_times(set), bytes_) |
                        _mm512_shuffle_epi8(load16_four_times(set + 16), bytes_ ^ each(0x80));
    const __m512i bit = _mm512_shuffle_epi8(_mm512_set1_epi64(0x8040201008040201),
                                            _mm512_srli_epi16(bytes_, 4) & each(7));
    return _mm512_test_epi8_mask(row, bit);
  }

  void translate(const u8* table) {
    bytes_ = _mm512_mask_blend_epi8(has_bit(7), translated(bytes_, table, table + 64), bytes_);
  }

  void translate(const u8* table, u8 other) {
    bytes_ = _mm512_mask_blend_epi8(has_bit(7), translated(bytes_, table, table + 64), each(other));
  }

  void translate_pairs(const u8* text, u8 lead, const u8* even_row, const u8* odd_row) {
    const Block here(text);
    const u64 odd = here.equals(lead + 1), firsts = here.equals(lead) | odd;
    const __m512i column =
        _mm512_mask_blend_epi8(firsts, here.bytes_, load64(text + 1)) & each(0x3F);
    const __m512i index = _mm512_mask_blend_epi8(odd | odd << 1, column, column | each(0x40));
    bytes_ =
        _mm512_mask_blend_epi8(firsts | firsts << 1, bytes_, translated(index, even_row, odd_row));
  }

 private:
  static __m512i each(u8 value) { return _mm512_set1_epi8(static_cast<char>(value)); }

  // The table is permuted as 64 pairs of entries, once for the bytes in even places and once for
  // those in odd places. Each byte's lowest bit then chooses within its pair.
  static __m512i translated(__m512i bytes, const u8* low, const u8* high) {
    constexpr u64 kOddPlaces = 0xAAAAAAAAAAAAAAAA;
    const __m512i even =
        _mm512_permutex2var_epi16(load64(low), _mm512_srli_epi16(bytes, 1), load64(high));
    const __m512i odd =
        _mm512_permutex2var_epi16(load64(low), _mm512_srli_epi16(bytes, 9), load64(high));
    const __m512i firsts = _mm512_mask_blend_epi8(kOddPlaces, even, _mm512_slli_epi16(odd, 8));
    const __m512i seconds = _mm512_mask_blend_epi8(kOddPlaces, _mm512_srli_epi16(even, 8), odd);
    return _mm512_mask_blend_epi8(_mm512_test_epi8_mask(bytes, each(1)), firsts, seconds);
  }

  __m512i bytes_;
};

// Here a mask is an integer with one bit for each row.
class ByteLanes {
 public:
  static constexpr size_t kRows = 64;

  ByteLanes() : bytes_(_mm512_setzero_si512()) {}

  static u64 above(const i8* values, i8 bound) {
    return _mm512_cmpgt_epi8_mask(load64(values), _mm512_set1_epi8(bound));
  }

  static u64 above(const u32* words, u32 shift, u32 bound) {
    const __m512i shifts = _mm512_set1_epi32(shift), bounds = _mm512_set1_epi32(bound);
    __mmask16 sixteens[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      sixteens[i] =
          _mm512_cmpgt_epu32_mask(_mm512_sllv_epi32(load64(words + 16 * i), shifts), bounds);
    return _mm512_kunpackd(_mm512_kunpackw(sixteens[3], sixteens[2]),
                           _mm512_kunpackw(sixteens[1], sixteens[0]));
  }

  void replace(u8 from, u8 to, u64 mask) {
    const u64 moving = _mm512_mask_cmpeq_epi8_mask(mask, bytes_, _mm512_set1_epi8(from));
    bytes_ = _mm512_mask_mov_epi8(bytes_, moving, _mm512_set1_epi8(to));
  }

  void set(u8 bits, u64 mask) {
    bytes_ = _mm512_mask_add_epi8(bytes_, mask, bytes_, _mm512_set1_epi8(bits));
  }

  static u64 to_bits(u64 mask) { return mask; }

  void store(u8* to) const { store64(to, bytes_); }

 private:
  __m512i bytes_;
};

// Compresses within a register. On Zen 4 the form that stores is very slow, and the form that
// zeroes waits for the register's old value.
inline u32* list_bits(u64 bits, u32 base, u32* to) {
  __m512i places =
      _mm512_add_epi32(_mm512_set1_epi32(static_cast<int>(base)),
                       _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0));
#pragma GCC unroll 4
  for (int shift = 0; shift < 64; shift += 16) {
    const u16 sixteen = static_cast<u16>(bits >> shift);
    store64(to, _mm512_mask_compress_epi32(places, sixteen, places));
    places = _mm512_add_epi32(places, _mm512_set1_epi32(16));
    to += _mm_popcnt_u32(sixteen);
  }
  return to;
}

template <size_t Size>
inline void copy(void* to, const void* from) {
  if constexpr (Size == 32) return store32(to, load32(from));
#pragma GCC unroll 4
  for (size_t at = 0; at + 64 <= Size; at += 64) {
    store64(static_cast<u8*>(to) + at, load64(static_cast<const u8*>(from) + at));
  }
}

inline constexpr size_t kLanes = 16;
using Lanes [[gnu::vector_size(64)]] = u32;

struct Columns {
  Lanes of[4];
};

inline Columns load_rows(const u8* base, const u32* offsets) {
  asm("" : "+r"(offsets));  // loading them is cheaper than extracting them from a vector
  __m512i rows[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm512_castsi128_si512(load16(base + offsets[i]));
    rows[i] = _mm512_inserti32x4(rows[i], load16(base + offsets[i + 4]), 1);
    rows[i] = _mm512_inserti32x4(rows[i], load16(base + offsets[i + 8]), 2);
    rows[i] = _mm512_inserti32x4(rows[i], load16(base + offsets[i + 12]), 3);
  }
  const __m512i ab_low = _mm512_unpacklo_epi32(rows[0], rows[1]);
  const __m512i cd_low = _mm512_unpacklo_epi32(rows[2], rows[3]);
  const __m512i ab_high = _mm512_unpackhi_epi32(rows[0], rows[1]);
  const __m512i cd_high = _mm512_unpackhi_epi32(rows[2], rows[3]);
  return {Lanes(_mm512_unpacklo_epi64(ab_low, cd_low)),
          Lanes(_mm512_unpackhi_epi64(ab_low, cd_low)),
          Lanes(_mm512_unpacklo_epi64(ab_high, cd_high)),
          Lanes(_mm512_unpackhi_epi64(ab_high, cd_high))};
}

template <int First>
inline Lanes first_bytes(Lanes bytes, Lanes sizes) {
  const __m512i places = _mm512_set1_epi32(0x03020100 + First * 0x01010101);
  const __m512i spread =
      _mm512_broadcast_i32x4(_mm_set_epi32(0x0C0C0C0C, 0x08080808, 0x04040404, 0));
  const u64 kept = _mm512_cmpgt_epi8_mask(_mm512_shuffle_epi8(__m512i(sizes), spread), places);
  return Lanes(_mm512_maskz_mov_epi8(kept, __m512i(bytes)));
}

inline Lanes least(Lanes a, Lanes b) { return Lanes(_mm512_min_epu32(__m512i(a), __m512i(b))); }

inline u64 zero_lanes(Lanes lanes) {
  return _mm512_cmpeq_epi32_mask(__m512i(lanes), _mm512_setzero_si512());
}

}  // namespace simd
BITMILL_KERNEL_END
