#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace bitmill {

static_assert(std::endian::native == std::endian::little, "tables and keys are little-endian");

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::size_t;

using Bytes = std::span<const u8>;

// Kernels read and write whole vectors, up to this many bytes past the data that they are given.
inline constexpr size_t kSlack = 192;

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// 32 bytes of which the first `count` are all ones, and the rest zero.
inline const u8* mask_of_first(size_t count) {
  alignas(64) static constexpr u64 kOnesThenZeros[8]{~0ull, ~0ull, ~0ull, ~0ull};
  return reinterpret_cast<const u8*>(kOnesThenZeros) + 32 - count;
}

inline bool same_bytes(Bytes a, Bytes b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
}

inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // or GCC drops the calls of a function that does nothing else
}

}  // namespace bitmill
