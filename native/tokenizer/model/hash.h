#pragma once

#include <algorithm>
#include <array>

#include "core/types.h"

// The one hash by which the fold and the word cache know a word. Only its high bits are well mixed.
namespace bitmill::word_hash {

inline constexpr std::array<u32, 8> kOffsets{0x7F4A7C15, 0x9E3779B9, 0x27D4EB4F, 0xC2B2AE3D,
                                             0x6659FD93, 0xD6E8FEB8, 0x78BD642F, 0xA0761D64};

// At 32 - n: a mask that keeps the first n of 32 bytes.
alignas(64) inline constexpr std::array<u64, 8> kKeep{~u64{0}, ~u64{0}, ~u64{0}, ~u64{0}};

inline const u8* keep_first(size_t count) { return reinterpret_cast<const u8*>(&kKeep[4]) - count; }

// `products` is the sum, over a word's 64-bit parts, of the product of their offset halves.
inline u64 finish(u64 products, u64 size) { return (products + size) * 0x9E3779B97F4A7C15; }

// Reads up to 31 bytes past the word. The probe loop does the same for up to 32 bytes in vectors.
inline u64 of(Bytes word) {
  u64 hash = word.size();
  size_t at = 0;
  do {
    const u8* keep = keep_first(std::min<size_t>(word.size() - at, 32));
    u64 products = 0;
    for (size_t i = 0; i < 4; ++i) {
      const u64 part = load<u64>(word.data() + at + 8 * i) & load<u64>(keep + 8 * i);
      products += u64{static_cast<u32>(part) + kOffsets[2 * i]} *
                  (static_cast<u32>(part >> 32) + kOffsets[2 * i + 1]);
    }
    hash = finish(products, hash);
  } while ((at += 32) < word.size());
  return hash;
}

}  // namespace bitmill::word_hash
