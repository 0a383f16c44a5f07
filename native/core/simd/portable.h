// The primitives in plain C++.
#pragma once

#include <algorithm>

#include "core/simd/target.h"
#include "core/types.h"

BITMILL_KERNEL_BEGIN
namespace simd {

inline constexpr bool kHasVectors = false;

// 64 bytes. Each test gives a mask with a bit for each byte, the first byte's lowest.
class Block {
 public:
  explicit Block(const u8* from) { std::memcpy(bytes_, from, 64); }
  void store(u8* to) const { std::memcpy(to, bytes_, 64); }

  u64 equals(u8 value) const {
    return where([=](u8 byte) { return byte == value; });
  }
  // `value` is 0x80 or more, which is all that UTF-8 asks about.
  u64 at_least(u8 value) const {
    return where([=](u8 byte) { return byte >= value; });
  }
  u64 has_bit(int bit) const {
    return where([=](u8 byte) { return byte >> bit & 1; });
  }
  // `set` is 32 bytes. Byte b is in it if set[b / 128 * 16 + b % 16] has bit b / 16 % 8.
  u64 in_set(const u8* set) const {
    return where([=](u8 byte) { return set[byte / 128 * 16 + byte % 16] >> byte / 16 % 8 & 1; });
  }

  // Replaces each ASCII byte by its entry in `table`, and the others by `other`.
  void translate(const u8* table, u8 other) {
    for (u8& byte : bytes_) byte = byte < 0x80 ? table[byte] : other;
  }

 private:
  template <class Test>
  u64 where(Test test) const {
    u8 flags[64];
    for (int i = 0; i < 64; ++i) flags[i] = test(bytes_[i]);
    u64 mask = 0;
    for (int i = 0; i < 64; i += 8) mask |= load<u64>(flags + i) * 0x0102040810204080 >> 56 << i;
    return mask;
  }

  u8 bytes_[64];
};

// Of 32 bytes masked by `keep`, as eight numbers plus `offsets`: a * b + c * d + e * f + g * h.
inline u64 sum_of_products(const u8* from, const u8* keep, const u32* offsets) {
  const auto number = [&](int i) {
    return (load<u32>(from + 4 * i) & load<u32>(keep + 4 * i)) + offsets[i];
  };
  u64 sum = 0;
  for (int i = 0; i < 8; i += 2) sum += u64{number(i)} * number(i + 1);
  return sum;
}

// The least of four values, each XOR `mask`.
inline u32 least_xor(const u32* values, u32 mask) {
  return std::min({values[0] ^ mask, values[1] ^ mask, values[2] ^ mask, values[3] ^ mask});
}

// How many of the first 32 bytes agree before one differs.
inline u32 common_prefix(const u8* a, const u8* b) {
  for (u32 at = 0; at < 32; at += 8) {
    if (const u64 differ = load<u64>(a + at) ^ load<u64>(b + at))
      return at + std::countr_zero(differ) / 8;
  }
  return 32;
}

inline void copy32(void* to, const void* from) { std::memcpy(to, from, 32); }

template <size_t Count>
inline u32 minimum(const u32* values) {
  u32 least = values[0];
  for (size_t i = 1; i < Count; ++i) least = std::min(least, values[i]);
  return least;
}

// Writes `base` plus the index of each set bit, and returns the end. May write 8 values past it.
inline u32* list_bits(u64 bits, u32 base, u32* to) {
  for (; bits; bits &= bits - 1) *to++ = base + std::countr_zero(bits);
  return to;
}

// Writes 16 code points as UTF-8 and returns the end, or declines by returning null, as it must if
// one is a surrogate or above U+FFFF. May write 16 bytes past the end.
template <class Unit>
inline u8* to_utf8(const Unit* from, u8* to) {
  u32 any = 0;
  for (int i = 0; i < 16; ++i) {
    any |= from[i];
    to[i] = static_cast<u8>(from[i]);
  }
  return any < 0x80 ? to + 16 : nullptr;
}

// Writes the code points of the characters that begin in 16 bytes of valid UTF-8, none of them
// above U+FFFF, and returns the end. May write 16 values past it.
inline u16* from_utf8(const u8* from, u16* to) {
  for (int i = 0; i < 16; ++i) {
    const u32 lead = from[i], two = (lead & 0x1F) << 6 | (from[i + 1] & 0x3F);
    *to = static_cast<u16>(lead < 0x80   ? lead
                           : lead < 0xE0 ? two
                                         : two << 6 | (from[i + 2] & 0x3F));
    to += (lead & 0xC0) != 0x80;
  }
  return to;
}

}  // namespace simd
BITMILL_KERNEL_END
