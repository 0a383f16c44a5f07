// Tables for moving chosen lanes of a vector to its front.
#pragma once

#include <array>

#include "core/types.h"

namespace bitmill::shuffles {

template <size_t Width, class Fill>
consteval auto for_every_byte(Fill fill) {
  std::array<std::array<u8, Width>, 256> table{};
  for (int choice = 0; choice < 256; ++choice) fill(choice, table[choice].data());
  return table;
}

// The indices of a byte's set bits.
alignas(64) inline constexpr auto kSetBits = for_every_byte<8>([](int choice, u8* to) {
  for (u8 bit = 0; bit < 8; ++bit) {
    if (choice >> bit & 1) *to++ = bit;
  }
});

// Keeps those of eight 16-bit lanes whose bits are set.
alignas(64) inline constexpr auto kKeepLanes = for_every_byte<16>([](int choice, u8* to) {
  for (u8 byte = 0; byte < 16; ++byte) {
    if (choice >> byte / 2 & 1) *to++ = byte;
  }
});

// Compacts four characters into UTF-8. Each has a 32-bit lane, whose bytes are:
//
//   0              1                   2           3
//   lead of three  next-to-last byte   last byte   the character as ASCII
//
// In the index, the low nibble flags the characters of at least two bytes, and the high nibble
// those of three.
alignas(64) inline constexpr auto kPackUtf8 = for_every_byte<16>([](int choice, u8* to) {
  for (u8 lane = 0; lane < 4; ++lane) {
    const bool two = choice >> lane & 1, three = choice >> (4 + lane) & 1;
    if (three) *to++ = 4 * lane;
    if (two) *to++ = 4 * lane + 1;
    *to++ = 4 * lane + (two ? 2 : 3);
  }
});

}  // namespace bitmill::shuffles
