#pragma once

#include <algorithm>
#include <array>

#include "core/types.h"

namespace bitmill {

// How the word cache and the fold know a word. One hash of it serves both.
//
//   up to 31 bytes   the bytes, zeros, and the length last: equal keys mean equal words
//   longer           a digest, and 0xFF last: equal keys still need their bytes compared
struct alignas(32) Key {
  static constexpr size_t kMaxExact = 31;

  u64 parts[4];

  // key = 32 bytes of text & keep | put. The last entry gives all long words one key that is never
  // stored, so that the probe loop needs no test of length.
  struct Mask;
  static const std::array<Mask, kMaxExact + 2> kMasks;

  // Reads up to 32 bytes, whatever the word's size.
  static Key of(Bytes word);

  // Only the high bits are well mixed.
  u64 hash() const {
    return parts[0] * 0x9E3779B97F4A7C15 + parts[1] * 0xC2B2AE3D27D4EB4F +
           parts[2] * 0xD6E8FEB86659FD93 + parts[3] * 0xA0761D6478BD642F;
  }

  bool operator==(const Key& other) const {
    return ((parts[0] ^ other.parts[0]) | (parts[1] ^ other.parts[1]) |
            (parts[2] ^ other.parts[2]) | (parts[3] ^ other.parts[3])) == 0;
  }
};

struct alignas(64) Key::Mask {
  u64 keep[4], put[4];
};

inline constexpr std::array<Key::Mask, Key::kMaxExact + 2> Key::kMasks = [] {
  std::array<Mask, kMaxExact + 2> masks{};
  for (size_t size = 0; size < masks.size(); ++size) {
    for (size_t i = 0; i < size % (kMaxExact + 1); ++i)
      masks[size].keep[i / 8] |= u64{0xFF} << i % 8 * 8;
    masks[size].put[3] = u64{size} << 56;
  }
  return masks;
}();

inline Key Key::of(Bytes word) {
  const u8* bytes = word.data();
  if (word.size() <= kMaxExact) {
    const Mask& mask = kMasks[word.size()];
    Key key;
    for (int i = 0; i < 4; ++i)
      key.parts[i] = (load<u64>(bytes + 8 * i) & mask.keep[i]) | mask.put[i];
    return key;
  }
  u64 digest = 0;
  for (size_t at = 8; at + 8 < word.size(); at += 8) {
    digest = std::rotl((digest ^ load<u64>(bytes + at)) * 0x9E3779B97F4A7C15, 29);
  }
  return {load<u64>(bytes), digest, load<u64>(bytes + word.size() - 8),
          word.size() | u64{0xFF} << 56};
}

}  // namespace bitmill
