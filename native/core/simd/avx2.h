// The primitives on AVX2, with those of x86.h.
#pragma once

#include <initializer_list>

#include "core/simd/x86.h"

BITMILL_KERNEL_BEGIN
namespace simd {

class Block {
 public:
  explicit Block(const u8* from) : low_(load32(from)), high_(load32(from + 32)) {}

  void store(u8* to) const {
    store32(to, low_);
    store32(to + 32, high_);
  }

  u64 equals(u8 value) const {
    return top_bits(_mm256_cmpeq_epi8(low_, each_byte(value)),
                    _mm256_cmpeq_epi8(high_, each_byte(value)));
  }

  u64 at_least(u8 value) const {
    const __m256i excess = each_byte(value - 0x80);
    return top_bits(_mm256_subs_epu8(low_, excess), _mm256_subs_epu8(high_, excess));
  }

  u64 has_bit(int bit) const {
    return top_bits(_mm256_slli_epi16(low_, 7 - bit), _mm256_slli_epi16(high_, 7 - bit));
  }

  u64 in_set(const u8* set) const { return top_bits(members(low_, set), members(high_, set)); }

  void translate(const u8* table) {
    low_ = _mm256_blendv_epi8(translated(low_, table, table + 64), low_, low_);
    high_ = _mm256_blendv_epi8(translated(high_, table, table + 64), high_, high_);
  }

  void translate(const u8* table, u8 other) {
    low_ = _mm256_blendv_epi8(translated(low_, table, table + 64), each_byte(other), low_);
    high_ = _mm256_blendv_epi8(translated(high_, table, table + 64), each_byte(other), high_);
  }

  void translate_pairs(const u8* text, u8 lead, const u8* even_row, const u8* odd_row) {
    __m256i last = _mm256_setzero_si256();
    for (__m256i* half : {&low_, &high_}) {
      const __m256i here = load32(text), after = load32(text + 1);
      const __m256i before =
          _mm256_alignr_epi8(here, _mm256_permute2x128_si256(last, here, 0x21), 15);
      const __m256i is_first = _mm256_cmpeq_epi8(here & each_byte(0xFE), each_byte(lead));
      const __m256i is_second = _mm256_cmpeq_epi8(before & each_byte(0xFE), each_byte(lead));
      const __m256i first = _mm256_blendv_epi8(before, here, is_first);
      const __m256i second = _mm256_blendv_epi8(here, after, is_first);
      const __m256i index = _mm256_slli_epi16(first & each_byte(1), 6) | (second & each_byte(0x3F));
      *half = _mm256_blendv_epi8(*half, translated(index, even_row, odd_row), is_first | is_second);
      text += 32;
      last = here;
    }
  }

 private:
  static u64 top_bits(__m256i low, __m256i high) {
    return static_cast<u32>(_mm256_movemask_epi8(low)) |
           static_cast<u64>(_mm256_movemask_epi8(high)) << 32;
  }

  // A shuffle gives zero where the index has its top bit, which picks one half of the set.
  static __m256i members(__m256i bytes, const u8* set) {
    const __m256i row = _mm256_shuffle_epi8(load16_twice(set), bytes) |
                        _mm256_shuffle_epi8(load16_twice(set + 16), bytes ^ each_byte(0x80));
    const __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040201008040201),
                                            _mm256_srli_epi16(bytes, 4) & each_byte(7));
    return _mm256_cmpeq_epi8(row & bit, bit);
  }

  // Shuffles look up all eight rows of 16, and bits 4 to 6 choose among the answers.
  static __m256i translated(__m256i bytes, const u8* low, const u8* high) {
    __m256i rows[8];
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) {
      rows[row] = _mm256_shuffle_epi8(load16_twice((row < 4 ? low : high) + row % 4 * 16), bytes);
    }
#pragma GCC unroll 3
    for (int bit = 4, left = 4; bit < 7; ++bit, left /= 2) {
      const __m256i odd = _mm256_slli_epi16(bytes, 7 - bit);
#pragma GCC unroll 4
      for (int i = 0; i < left; ++i)
        rows[i] = _mm256_blendv_epi8(rows[2 * i], rows[2 * i + 1], odd);
    }
    return rows[0];
  }

  __m256i low_, high_;
};

class ByteLanes {
 public:
  static constexpr size_t kRows = 32;

  ByteLanes() : bytes_(_mm256_setzero_si256()) {}

  static ByteLanes above(const i8* values, i8 bound) {
    return ByteLanes(_mm256_cmpgt_epi8(load32(values), _mm256_set1_epi8(bound)));
  }

  // AVX2's comparison is signed, so both sides have their top bit flipped.
  static ByteLanes above(const u32* words, u32 shift, u32 bound) {
    const __m256i top = _mm256_set1_epi32(1 << 31), shifts = _mm256_set1_epi32(shift);
    __m256i eights[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const __m256i shifted = _mm256_sllv_epi32(load32(words + 8 * i), shifts);
      eights[i] = _mm256_cmpgt_epi32(shifted ^ top, _mm256_set1_epi32(bound) ^ top);
    }
    const __m256i shuffled = _mm256_packs_epi16(_mm256_packs_epi32(eights[0], eights[1]),
                                                _mm256_packs_epi32(eights[2], eights[3]));
    return ByteLanes(
        _mm256_permutevar8x32_epi32(shuffled, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }

  void replace(u8 from, u8 to, const ByteLanes& mask) {
    const __m256i moving = _mm256_cmpeq_epi8(bytes_, each_byte(from)) & mask.bytes_;
    bytes_ = _mm256_blendv_epi8(bytes_, each_byte(to), moving);
  }

  void set(u8 bits, const ByteLanes& mask) { bytes_ |= mask.bytes_ & each_byte(bits); }

  static u64 to_bits(const ByteLanes& mask) {
    return static_cast<u32>(_mm256_movemask_epi8(mask.bytes_));
  }

  void store(u8* to) const { store32(to, bytes_); }

 private:
  explicit ByteLanes(__m256i bytes) : bytes_(bytes) {}

  __m256i bytes_;
};

inline u32* list_bits(u64 bits, u32 base, u32* to) {
  __m256i bases = _mm256_set1_epi32(static_cast<int>(base));
#pragma GCC unroll 8
  for (int shift = 0; shift < 64; shift += 8) {
    const u8 byte = static_cast<u8>(bits >> shift);
    store32(to, _mm256_add_epi32(_mm256_cvtepu8_epi32(load8(&shuffles::kSetBits[byte])), bases));
    bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
    to += _mm_popcnt_u32(byte);
  }
  return to;
}

template <size_t Size>
inline void copy(void* to, const void* from) {
#pragma GCC unroll 4
  for (size_t at = 0; at < Size; at += 32) {
    store32(static_cast<u8*>(to) + at, load32(static_cast<const u8*>(from) + at));
  }
}

inline constexpr size_t kLanes = 8;
using Lanes [[gnu::vector_size(32)]] = u32;

struct Columns {
  Lanes of[4];
};

inline Columns load_rows(const u8* base, const u32* offsets) {
  asm("" : "+r"(offsets));  // loading them is cheaper than extracting them from a vector
  __m256i rows[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_set_m128i(load16(base + offsets[i + 4]), load16(base + offsets[i]));
  }
  const __m256i ab_low = _mm256_unpacklo_epi32(rows[0], rows[1]);
  const __m256i cd_low = _mm256_unpacklo_epi32(rows[2], rows[3]);
  const __m256i ab_high = _mm256_unpackhi_epi32(rows[0], rows[1]);
  const __m256i cd_high = _mm256_unpackhi_epi32(rows[2], rows[3]);
  return {Lanes(_mm256_unpacklo_epi64(ab_low, cd_low)),
          Lanes(_mm256_unpackhi_epi64(ab_low, cd_low)),
          Lanes(_mm256_unpacklo_epi64(ab_high, cd_high)),
          Lanes(_mm256_unpackhi_epi64(ab_high, cd_high))};
}

template <int First>
inline Lanes first_bytes(Lanes bytes, Lanes sizes) {
  const __m256i places = _mm256_set1_epi32(0x03020100 + First * 0x01010101);
  const __m256i spread =
      _mm256_broadcastsi128_si256(_mm_set_epi32(0x0C0C0C0C, 0x08080808, 0x04040404, 0));
  return bytes & Lanes(_mm256_cmpgt_epi8(_mm256_shuffle_epi8(__m256i(sizes), spread), places));
}

inline Lanes least(Lanes a, Lanes b) { return Lanes(_mm256_min_epu32(__m256i(a), __m256i(b))); }

inline u64 zero_lanes(Lanes lanes) {
  return static_cast<u32>(_mm256_movemask_ps(__m256(lanes == 0)));
}

}  // namespace simd
BITMILL_KERNEL_END
