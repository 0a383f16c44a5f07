// The primitives on 64-bit Arm's NEON.
#pragma once

#include <arm_neon.h>

#include <algorithm>

#include "core/simd/shuffles.h"
#include "core/simd/target.h"
#include "core/types.h"

BITMILL_KERNEL_BEGIN
namespace simd {

inline constexpr bool kHasVectors = true;

inline uint8x16_t load16(const void* from) { return vld1q_u8(static_cast<const u8*>(from)); }
inline uint16x8_t load_pairs(const void* from) { return vreinterpretq_u16_u8(load16(from)); }
inline uint32x4_t load_words(const void* from) { return vreinterpretq_u32_u8(load16(from)); }
inline void store16(void* to, uint8x16_t value) { vst1q_u8(static_cast<u8*>(to), value); }
inline uint8x16_t each_byte(u8 value) { return vdupq_n_u8(value); }

// The bytes 1, 2, 4, ... 128, twice over.
inline uint8x16_t each_bit() { return vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)); }

// The low halves of the lanes of two vectors.
inline uint16x8_t narrow(uint32x4_t low, uint32x4_t high) {
  return vuzp1q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high));
}
inline uint8x16_t narrow(uint16x8_t low, uint16x8_t high) {
  return vuzp1q_u8(vreinterpretq_u8_u16(low), vreinterpretq_u8_u16(high));
}

class Block {
 public:
  explicit Block(const u8* from) : bytes_(vld1q_u8_x4(from)) {}
  void store(u8* to) const { vst1q_u8_x4(to, bytes_); }

  u64 equals(u8 value) const {
    return where([=](uint8x16_t bytes) { return vceqq_u8(bytes, each_byte(value)); });
  }

  u64 at_least(u8 value) const {
    return where([=](uint8x16_t bytes) { return vcgeq_u8(bytes, each_byte(value)); });
  }

  u64 has_bit(int bit) const {
    return where([=](uint8x16_t bytes) { return vtstq_u8(bytes, each_byte(1 << bit)); });
  }

  u64 in_set(const u8* set) const {
    const uint8x16x2_t rows = vld1q_u8_x2(set);
    return where([=](uint8x16_t bytes) {
      const uint8x16_t row = vqtbl2q_u8(rows, vsliq_n_u8(bytes, vshrq_n_u8(bytes, 7), 4));
      return vtstq_u8(row, vqtbl1q_u8(each_bit(), vshrq_n_u8(bytes, 4)));
    });
  }

  void translate(const u8* table) {
    const Table lookup(table, table + 64);
    for (uint8x16_t& bytes : bytes_.val) bytes = lookup(bytes, bytes);
  }

  void translate(const u8* table, u8 other) {
    const Table lookup(table, table + 64);
    for (uint8x16_t& bytes : bytes_.val) bytes = lookup(bytes, each_byte(other));
  }

  void translate_pairs(const u8* text, u8 lead, const u8* even_row, const u8* odd_row) {
    const Table lookup(even_row, odd_row);
    uint8x16_t last = each_byte(0);
    for (uint8x16_t& bytes : bytes_.val) {
      const uint8x16_t here = load16(text), before = vextq_u8(last, here, 15);
      const uint8x16_t is_first = vceqq_u8(here & each_byte(0xFE), each_byte(lead));
      const uint8x16_t first = vbslq_u8(is_first, here, before);
      const uint8x16_t second = vbslq_u8(is_first, load16(text + 1), here);
      const uint8x16_t index = vsliq_n_u8(second, first & each_byte(1), 6);
      const uint8x16_t is_pair = vceqq_u8(first & each_byte(0xFE), each_byte(lead));
      bytes = lookup(vornq_u8(index, is_pair), bytes);
      text += 16;
      last = here;
    }
  }

 private:
  // A look-up table of 128 entries. An index beyond them gives the same lane of `other`.
  class Table {
   public:
    Table(const u8* low, const u8* high) : low_(vld1q_u8_x4(low)), high_(vld1q_u8_x4(high)) {}
    uint8x16_t operator()(uint8x16_t index, uint8x16_t other) const {
      return vqtbx4q_u8(vqtbx4q_u8(other, low_, index), high_, index - each_byte(64));
    }

   private:
    uint8x16x4_t low_, high_;
  };

  // Each byte keeps one bit of its answer, and three rounds of sums gather those.
  template <class Test>
  u64 where(Test test) const {
    const auto bits = [&](int quarter) { return test(bytes_.val[quarter]) & each_bit(); };
    const uint8x16_t fours = vpaddq_u8(vpaddq_u8(bits(0), bits(1)), vpaddq_u8(bits(2), bits(3)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
  }

  uint8x16x4_t bytes_;
};

class ByteLanes {
 public:
  static constexpr size_t kRows = 32;

  ByteLanes() : ByteLanes(each_byte(0), each_byte(0)) {}

  static ByteLanes above(const i8* values, i8 bound) {
    return {vcgtq_s8(vld1q_s8(values), vdupq_n_s8(bound)),
            vcgtq_s8(vld1q_s8(values + 16), vdupq_n_s8(bound))};
  }

  static ByteLanes above(const u32* words, u32 shift, u32 bound) {
    const auto four = [=](int at) {
      return vcgtq_u32(vshlq_u32(load_words(words + at), vdupq_n_s32(shift)), vdupq_n_u32(bound));
    };
    const auto eight = [=](int at) { return narrow(four(at), four(at + 4)); };
    return {narrow(eight(0), eight(8)), narrow(eight(16), eight(24))};
  }

  void replace(u8 from, u8 to, const ByteLanes& mask) {
    low_ = vbslq_u8(vceqq_u8(low_, each_byte(from)) & mask.low_, each_byte(to), low_);
    high_ = vbslq_u8(vceqq_u8(high_, each_byte(from)) & mask.high_, each_byte(to), high_);
  }

  void set(u8 bits, const ByteLanes& mask) {
    low_ |= mask.low_ & each_byte(bits);
    high_ |= mask.high_ & each_byte(bits);
  }

  static u64 to_bits(const ByteLanes& mask) {
    const uint8x16_t pairs = vpaddq_u8(mask.low_ & each_bit(), mask.high_ & each_bit());
    const uint8x16_t fours = vpaddq_u8(pairs, pairs);
    return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)), 0);
  }

  void store(u8* to) const {
    store16(to, low_);
    store16(to + 16, high_);
  }

 private:
  ByteLanes(uint8x16_t low, uint8x16_t high) : low_(low), high_(high) {}

  uint8x16_t low_, high_;
};

inline void weigh_words(const u8* text, const u32* begins, const u32* ends, const i16* weights,
                        u32 multiplier, u32* to) {
  const int16x8_t low_weights = vld1q_s16(weights), high_weights = vld1q_s16(weights + 8);
  const auto products = [&](int word) {
    const u8* bytes = text + begins[word];
    const u8* keep = mask_of_first(std::min<u32>(ends[word] - begins[word], 32));
    const int16x8_t low = vreinterpretq_s16_u8(load16(bytes) & load16(keep));
    const int16x8_t high = vreinterpretq_s16_u8(load16(bytes + 16) & load16(keep + 16));
    int32x4_t sums = vmull_s16(vget_low_s16(low), vget_low_s16(low_weights));
    sums = vmlal_high_s16(sums, low, low_weights);
    sums = vmlal_s16(sums, vget_low_s16(high), vget_low_s16(high_weights));
    return vreinterpretq_u32_s32(vmlal_high_s16(sums, high, high_weights));
  };
  for (int at = 0; at < 8; at += 4) {
    const uint32x4_t sizes =
        vminq_u32(load_words(ends + at) - load_words(begins + at), vdupq_n_u32(32));
    const uint32x4_t sums = vpaddq_u32(vpaddq_u32(products(at), products(at + 1)),
                                       vpaddq_u32(products(at + 2), products(at + 3)));
    vst1q_u32(to + at, vmulq_n_u32(sums + sizes, multiplier));
  }
}

inline void least_of_groups(const u32* const* groups, const u32* masks, u32 limit, u32* to) {
  const auto masked = [&](int i) { return load_words(groups[i]) ^ vdupq_n_u32(masks[i]); };
  for (int at = 0; at < 8; at += 4) {
    const uint32x4_t least = vpminq_u32(vpminq_u32(masked(at), masked(at + 1)),
                                        vpminq_u32(masked(at + 2), masked(at + 3)));
    vst1q_u32(to + at, vminq_u32(least, vdupq_n_u32(limit)));
  }
}

// A narrowing shift leaves four bits for each byte.
inline u32 common_prefix(const u8* a, const u8* b) {
  const auto agreeing = [&](int at) -> u32 {
    const uint16x8_t same = vreinterpretq_u16_u8(vceqq_u8(load16(a + at), load16(b + at)));
    return std::countr_one(vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(same, 4)), 0)) / 4;
  };
  const u32 first = agreeing(0);
  return first < 16 ? first : 16 + agreeing(16);
}

template <size_t Size>
inline void copy(void* to, const void* from) {
  std::memcpy(to, from, Size);
}

inline void copy_first16(u8* to, const u8* from, size_t size) {
  store16(to, load16(from) & load16(mask_of_first(size)));
}

inline constexpr size_t kLanes = 4;
using Lanes = uint32x4_t;

struct Columns {
  Lanes of[4];
};

inline Columns load_rows(const u8* base, const u32* offsets) {
  const auto row = [&](int i) { return load_words(base + offsets[i]); };
  const uint32x4x2_t ac = vzipq_u32(row(0), row(2)), bd = vzipq_u32(row(1), row(3));
  const uint32x4x2_t low = vzipq_u32(ac.val[0], bd.val[0]), high = vzipq_u32(ac.val[1], bd.val[1]);
  return {low.val[0], low.val[1], high.val[0], high.val[1]};
}

template <int First>
inline Lanes first_bytes(Lanes bytes, Lanes sizes) {
  const uint8x16_t places = vreinterpretq_u8_u32(vdupq_n_u32(0x03020100 + First * 0x01010101));
  return bytes & vreinterpretq_u32_u8(vcgtq_u8(vreinterpretq_u8_u32(sizes * 0x01010101), places));
}

inline Lanes least(Lanes a, Lanes b) { return vminq_u32(a, b); }

inline u64 zero_lanes(Lanes lanes) { return vaddvq_u32(vceqzq_u32(lanes) & Lanes{1, 2, 4, 8}); }

template <size_t Count>
inline u32 minimum(const u32* values) {
  uint32x4_t four = load_words(values);
#pragma GCC unroll 16
  for (size_t i = 4; i < Count; i += 4) four = vminq_u32(four, load_words(values + i));
  return vminvq_u32(four);
}

inline u32* list_bits(u64 bits, u32 base, u32* to) {
  const u64 counts = vget_lane_u64(vreinterpret_u64_u8(vcnt_u8(vcreate_u8(bits))), 0);
#pragma GCC unroll 8
  for (int shift = 0; shift < 64; shift += 8) {
    const uint16x8_t places = vmovl_u8(vld1_u8(shuffles::kSetBits[bits >> shift & 0xFF].data()));
    const uint32x4_t bases = vdupq_n_u32(base + shift);
    vst1q_u32(to, vaddw_u16(bases, vget_low_u16(places)));
    vst1q_u32(to + 4, vaddw_high_u16(bases, places));
    to += counts >> shift & 0xFF;
  }
  return to;
}

// Writes four code points below U+10000 as UTF-8, and returns the end.
inline u8* four_to_utf8(uint16x4_t units, u8* to) {
  const uint32x4_t codes = vmovl_u16(units), lanes{1, 2, 4, 8};
  const uint32x4_t two = vcgtq_u32(codes, vdupq_n_u32(0x7F));
  const uint32x4_t three = vcgtq_u32(codes, vdupq_n_u32(0x7FF));
  const uint32x4_t fields =
      codes >> 12 | codes << 24 | (codes << 2 & 0x3F00) | (codes << 16 & 0x3F0000);
  const uint8x16_t laid_out = vreinterpretq_u8_u32(fields | (0x80C0E0 ^ (three & 0x4000)));
  const u32 choice = vaddvq_u32((two & lanes) | (three & lanes << 4));
  store16(to, vqtbl1q_u8(laid_out, load16(&shuffles::kPackUtf8[choice])));
  return to + 4 + std::popcount(choice);
}

template <class Unit>
inline u8* to_utf8(const Unit* from, u8* to) {
  uint16x8_t low, high;
  if constexpr (sizeof(Unit) == 1) {
    low = vmovl_u8(vget_low_u8(load16(from))), high = vmovl_high_u8(load16(from));
  } else if constexpr (sizeof(Unit) == 2) {
    low = load_pairs(from), high = load_pairs(from + 8);
  } else {
    const uint32x4_t a = load_words(from), b = load_words(from + 4);
    const uint32x4_t c = load_words(from + 8), d = load_words(from + 12);
    if (vmaxvq_u32(a | b | c | d) > 0xFFFF) return nullptr;
    low = narrow(a, b), high = narrow(c, d);
  }
  if (vmaxvq_u16(low | high) < 0x80) {
    store16(to, narrow(low, high));
    return to + 16;
  }
  if (vminvq_u16(vminq_u16(low ^ 0xD800, high ^ 0xD800)) < 0x800) return nullptr;  // a surrogate
  to = four_to_utf8(vget_high_u16(low), four_to_utf8(vget_low_u16(low), to));
  return four_to_utf8(vget_high_u16(high), four_to_utf8(vget_low_u16(high), to));
}

inline u16* from_utf8(const u8* from, u16* to) {
  for (const u8* half = from; half < from + 16; half += 8) {
    const uint8x8_t bytes = vld1_u8(half);
    const uint16x8_t lead = vmovl_u8(bytes);
    const uint16x8_t two = vsliq_n_u16(vmovl_u8(vld1_u8(half + 1)), lead & 0x1F, 6);
    const uint16x8_t three = vsliq_n_u16(vmovl_u8(vld1_u8(half + 2)), two, 6);
    uint16x8_t codes = vbslq_u16(vcgtq_u16(lead, vdupq_n_u16(0x7F)), two, lead);
    codes = vbslq_u16(vcgtq_u16(lead, vdupq_n_u16(0xDF)), three, codes);
    // As signed bytes, continuations are the values from -128 to -65.
    const uint8x8_t is_lead = vcgt_s8(vreinterpret_s8_u8(bytes), vdup_n_s8(-65));
    const u8 leads = vaddv_u8(is_lead & vget_low_u8(each_bit()));
    store16(to, vqtbl1q_u8(vreinterpretq_u8_u16(codes), load16(&shuffles::kKeepLanes[leads])));
    to += std::popcount(leads);
  }
  return to;
}

}  // namespace simd
BITMILL_KERNEL_END
