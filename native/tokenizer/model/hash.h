#pragma once

#include <algorithm>
#include <array>

#include "core/types.h"

// The hash of a word in both the fold and the word cache. Its high bits are the best mixed.
namespace bitmill::word_hash {

inline constexpr u32 kMultiplier = 0x9E3779B1;
inline constexpr std::array<i16, 16> kWeights{31469, -25013, 27581, -30211, 19867, -28759,
                                              23333, -21517, 29759, -17971, 26029, -32003,
                                              22079, -24391, 18947, -27127};

// Reads up to 31 bytes past the word. The probe loop does the same in vectors, for words of up to
// 32 bytes: weigh the pairs of bytes, add the size, and multiply.
inline u32 of(Bytes word) {
  u32 hash = static_cast<u32>(word.size());
  for (size_t at = 0; at < word.size(); at += 32) {
    const u8* keep = mask_of_first(std::min<size_t>(word.size() - at, 32));
    for (size_t i = 0; i < 16; ++i) {
      hash += static_cast<i16>(load<i16>(word.data() + at + 2 * i) & load<i16>(keep + 2 * i)) *
              kWeights[i];
    }
    hash *= kMultiplier;
  }
  return hash;
}

}  // namespace bitmill::word_hash
