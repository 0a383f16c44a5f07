// The vector primitives in plain C++. The comments here specify them for every instruction set.
#pragma once

#include <algorithm>

#include "core/simd/target.h"
#include "core/types.h"

BITMILL_KERNEL_BEGIN
namespace simd {

inline constexpr bool kHasVectors = false;

// A block of 64 bytes. Each test returns a mask with one bit for each byte, and the first byte has
// the lowest bit.
class Block {
 public:
  explicit Block(const u8* from) { std::memcpy(bytes_, from, 64); }
  void store(u8* to) const { std::memcpy(to, bytes_, 64); }

  u64 equals(u8 value) const {
    return where([=](u8 byte) { return byte == value; });
  }
  // `value` must be 0x80 or more, which is all that the UTF-8 code needs.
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

  // Replaces each ASCII byte by its entry in `table`.
  void translate(const u8* table) {
    for (u8& byte : bytes_) byte = byte < 0x80 ? table[byte] : byte;
  }

  // Also replaces each byte that is not ASCII by `other`.
  void translate(const u8* table, u8 other) {
    for (u8& byte : bytes_) byte = byte < 0x80 ? table[byte] : other;
  }

  // For each two-byte character in `text` whose lead byte is `lead` or `lead + 1`, sets both of its
  // bytes in the block to its entry in `even_row` or `odd_row`. Each row has 64 entries, indexed by
  // the second byte's low bits. `lead` must be even.
  void translate_pairs(const u8* text, u8 lead, const u8* even_row, const u8* odd_row) {
    for (int i = 0; i < 64; ++i) {
      const u8* first = text + i - (i > 0 && (text[i - 1] & 0xFE) == lead);
      if ((first[0] & 0xFE) == lead)
        bytes_[i] = (first[0] & 1 ? odd_row : even_row)[first[1] & 0x3F];
    }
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

// One byte for each of kRows rows, initially zero.
class ByteLanes {
 public:
  static constexpr size_t kRows = 32;

  // A mask of the rows whose value is above `bound`. Its type differs between instruction sets, so
  // it is only for passing to the functions below.
  static ByteLanes above(const i8* values, i8 bound) {
    ByteLanes mask;
    for (int i = 0; i < 32; ++i) mask.bytes_[i] = -(values[i] > bound);
    return mask;
  }

  // The same for words, each of which is first shifted left.
  static ByteLanes above(const u32* words, u32 shift, u32 bound) {
    ByteLanes mask;
    for (int i = 0; i < 32; ++i) mask.bytes_[i] = -(words[i] << shift > bound);
    return mask;
  }

  // In the rows of `mask`, changes the bytes that equal `from` to `to`, which must be larger.
  void replace(u8 from, u8 to, const ByteLanes& mask) {
    for (int i = 0; i < 32; ++i)
      bytes_[i] = std::max<u8>(bytes_[i], -(bytes_[i] == from) & mask.bytes_[i] & to);
  }

  // In the rows of `mask`, sets these bits, which must not be set already.
  void set(u8 bits, const ByteLanes& mask) {
    for (int i = 0; i < 32; ++i) bytes_[i] |= mask.bytes_[i] & bits;
  }

  // A bit for each row of `mask`. The first row has the lowest.
  static u64 to_bits(const ByteLanes& mask) {
    u64 bits = 0;
    for (int i = 0; i < 32; i += 8)
      bits |= (load<u64>(mask.bytes_ + i) & 0x0101010101010101) * 0x0102040810204080 >> 56 << i;
    return bits;
  }

  void store(u8* to) const { std::memcpy(to, bytes_, 32); }

 private:
  u8 bytes_[32]{};
};

// Hashes the eight words text[begins[i], ends[i]). Each is cut to 32 bytes, padded with zeros and
// read as 16 signed 16-bit numbers. Its hash is (its size + their dot product with `weights`) *
// `multiplier`.
inline void weigh_words(const u8* text, const u32* begins, const u32* ends, const i16* weights,
                        u32 multiplier, u32* to) {
  for (int word = 0; word < 8; ++word) {
    u32 sum = std::min<u32>(ends[word] - begins[word], 32);
    const u8 *bytes = text + begins[word], *keep = mask_of_first(sum);
    for (int i = 0; i < 16; ++i) {
      sum += static_cast<i16>(load<i16>(bytes + 2 * i) & load<i16>(keep + 2 * i)) * weights[i];
    }
    to[word] = sum * multiplier;
  }
}

// For each of eight groups of four values: the least of `limit` and of each value XOR masks[i].
inline void least_of_groups(const u32* const* groups, const u32* masks, u32 limit, u32* to) {
  for (int i = 0; i < 8; ++i) {
    const u32 *group = groups[i], mask = masks[i];
    to[i] = std::min({limit, group[0] ^ mask, group[1] ^ mask, group[2] ^ mask, group[3] ^ mask});
  }
}

// The length of the common prefix of `a` and `b`, up to 32 bytes.
inline u32 common_prefix(const u8* a, const u8* b) {
  for (u32 at = 0; at < 32; at += 8) {
    if (const u64 differ = load<u64>(a + at) ^ load<u64>(b + at))
      return at + std::countr_zero(differ) / 8;
  }
  return 32;
}

// `Size` is 32 or a multiple of 64.
template <size_t Size>
inline void copy(void* to, const void* from) {
  std::memcpy(to, from, Size);
}

// Copies 16 bytes, of which all but the first `size` become zero. `size` is at most 32.
inline void copy_first16(u8* to, const u8* from, size_t size) {
  for (int at : {0, 8}) store(to + at, load<u64>(from + at) & load<u64>(mask_of_first(size) + at));
}

// A 32-bit number for each of kLanes words. C++'s arithmetic works on all lanes at once.
inline constexpr size_t kLanes = 1;
using Lanes = u32;

struct Columns {
  Lanes of[4];
};

// Lane i of column j is the j-th number at base + offsets[i].
inline Columns load_rows(const u8* base, const u32* offsets) {
  return load<Columns>(base + *offsets);
}

// Each lane holds bytes `First` to `First + 3` of a word. Clears those that lie at or beyond the
// word's size, which must be under 128.
template <int First>
inline Lanes first_bytes(Lanes bytes, Lanes sizes) {
  return bytes & load<u32>(mask_of_first(std::min(sizes, 32u)) + First);
}

inline Lanes least(Lanes a, Lanes b) { return std::min(a, b); }

// A bit for each lane that is zero.
inline u64 zero_lanes(Lanes lanes) { return lanes == 0; }

template <size_t Count>
inline u32 minimum(const u32* values) {
  u32 least = values[0];
  for (size_t i = 1; i < Count; ++i) least = std::min(least, values[i]);
  return least;
}

// Writes `base` plus the index of each set bit, and returns the end. `to` has room for 64.
inline u32* list_bits(u64 bits, u32 base, u32* to) {
  for (; bits; bits &= bits - 1) *to++ = base + std::countr_zero(bits);
  return to;
}

// Writes 16 code points as UTF-8 and returns the end, or returns null to leave them to the caller.
// It must return null if one is a surrogate or above U+FFFF. May write 16 bytes past the end.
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
