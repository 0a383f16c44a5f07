// Looks up a vector of indices in a table. Only AVX-512 does that faster than plain C++, so in the
// other instruction sets such a vector is a single number.
#pragma once

#include <limits>

#include "core/simd/simd.h"

BITMILL_KERNEL_BEGIN
namespace simd {

// Hides where an index came from. Otherwise GCC vectorizes a loop of look-ups, and takes longer to
// move each number out of a vector and into another than the plain loop takes.
template <class T>
T scalar(T index) {
  asm("" : "+r"(index));
  return index;
}

inline u32 gather(const u32* table, u32 index) { return table[index]; }
inline u64 nonzero_bits(u32 value) { return value != 0; }

#ifndef BITMILL_ISA_AVX512

using Indices = u32;

// A table of up to kSize numbers below 65,536. All kSize must be readable.
class SmallTable {
 public:
  static constexpr size_t kSize = 128;

  explicit SmallTable(const u32* values) : values_(values) {}
  Indices operator[](Indices indices) const { return values_[indices]; }

 private:
  const u32* values_;
};

// Adds values[indices[i]] to each sums[i], if there are at most kMostLookedUp bytes of values. It
// may read that many, and round `count` up to a multiple of 16.
template <class T>
void add_looked_up(std::span<const T> values, const u8* indices, size_t count, T* sums);
inline constexpr size_t kMostLookedUp = 0;

// For each of up to 256 values, counts the sorted keys below it. It may round `count` up to a
// multiple of 8, or return false to leave the work to the caller.
inline bool count_below(std::span<const double>, const double*, size_t, u32*) { return false; }

#else

using Indices = Lanes;

inline Lanes gather(const u32* table, Lanes indices) {
  return Lanes(
      _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), 0xFFFF, __m512i(indices), table, 4));
}

inline u64 nonzero_bits(Lanes lanes) {
  return _mm512_test_epi32_mask(__m512i(lanes), __m512i(lanes));
}

// A lane holds two numbers: one of the table's first half, and above it one of the second.
class SmallTable {
 public:
  static constexpr size_t kSize = 128;

  explicit SmallTable(const u32* values) {
    for (size_t i = 0; i < 4; ++i)
      pairs_[i] = (load_lanes(values + 16 * i) & 0xFFFF) | load_lanes(values + 64 + 16 * i) << 16;
  }

  Lanes operator[](Lanes indices) const {
    const Lanes low = permuted(pairs_, indices), high = permuted(pairs_ + 2, indices);
    const Lanes pair = (indices & 32) != 0 ? high : low;
    return (indices & 64) != 0 ? pair >> 16 : pair & 0xFFFF;
  }

 private:
  static Lanes permuted(const Lanes* two, Lanes indices) {
    return Lanes(_mm512_permutex2var_epi32(__m512i(two[0]), __m512i(indices), __m512i(two[1])));
  }

  Lanes pairs_[4];
};

// Looks up in a table of a power of two registers.
template <class T, size_t Registers>
inline __m512i permuted(const __m512i* table, __m512i indices) {
  if constexpr (Registers == 2) {
    return sizeof(T) == 4 ? _mm512_permutex2var_epi32(table[0], indices, table[1])
                          : _mm512_permutex2var_epi64(table[0], indices, table[1]);
  } else {
    constexpr size_t kHalf = Registers / 2, kBit = kHalf * 64 / sizeof(T);
    const __m512i low = permuted<T, kHalf>(table, indices);
    const __m512i high = permuted<T, kHalf>(table + kHalf, indices);
    if constexpr (sizeof(T) == 4)
      return _mm512_mask_blend_epi32(_mm512_test_epi32_mask(indices, _mm512_set1_epi32(kBit)), low,
                                     high);
    return _mm512_mask_blend_epi64(_mm512_test_epi64_mask(indices, _mm512_set1_epi64(kBit)), low,
                                   high);
  }
}

template <class T, size_t Registers>
void add_permuted(const T* values, const u8* indices, size_t count, T* sums) {
  using Sums [[gnu::vector_size(64)]] = T;
  constexpr size_t kWidth = 64 / sizeof(T);
  __m512i table[Registers];
#pragma GCC unroll 8
  for (size_t i = 0; i < Registers; ++i) table[i] = load64(values + i * kWidth);
  for (size_t at = 0; at < count; at += kWidth) {
    const __m512i wide = sizeof(T) == 4 ? _mm512_cvtepu8_epi32(load16(indices + at))
                                        : _mm512_cvtepu8_epi64(load8(indices + at));
    const Sums added = Sums(load64(sums + at)) + Sums(permuted<T, Registers>(table, wide));
    store64(sums + at, __m512i(added));
  }
}

template <class T>
void add_looked_up(std::span<const T> values, const u8* indices, size_t count, T* sums) {
  const size_t bytes = values.size_bytes();
  if (bytes <= 2 * 64) return add_permuted<T, 2>(values.data(), indices, count, sums);
  if (bytes <= 4 * 64) return add_permuted<T, 4>(values.data(), indices, count, sums);
  add_permuted<T, 8>(values.data(), indices, count, sums);
}
inline constexpr size_t kMostLookedUp = 8 * 64;

// One level of a binary search. `pivots` has a key for each position that the levels before leave.
template <size_t Registers>
void search_level(const double* pivots, const double* values, size_t vectors, __m512i* positions) {
  __m512i table[Registers];
#pragma GCC unroll 32
  for (size_t i = 0; i < Registers; ++i) table[i] = load64(pivots + 8 * i);
  for (size_t i = 0; i < vectors; ++i) {
    const __m512d pivot = __m512d(permuted<double, Registers>(table, positions[i]));
    positions[i] += positions[i] - __m512i(pivot < __m512d(load64(values + 8 * i)));
  }
}

inline bool count_below(std::span<const double> keys, const double* values, size_t count,
                        u32* counts) {
  if (keys.size() >= 512 || count < 8 + keys.size() / 16) return false;
  const size_t vectors = (count + 7) / 8, end = std::bit_ceil(keys.size() + 1);
  __m512i positions[32];
  for (size_t i = 0; i < vectors; ++i) positions[i] = _mm512_setzero_si512();
  alignas(64) double pivots[256];
  for (size_t size = 1, gap = end; gap > 1; size *= 2, gap /= 2) {
    for (size_t i = 0, at = gap / 2 - 1; i < size; ++i, at += gap)
      pivots[i] = at < keys.size() ? keys[at] : std::numeric_limits<double>::infinity();
    const auto search = size <= 16    ? search_level<2>
                        : size == 32  ? search_level<4>
                        : size == 64  ? search_level<8>
                        : size == 128 ? search_level<16>
                                      : search_level<32>;
    search(pivots, values, vectors, positions);
  }
  for (size_t i = 0; i < vectors; ++i) store32(counts + 8 * i, _mm512_cvtepi64_epi32(positions[i]));
  return true;
}

#endif

inline constexpr size_t kIndices = sizeof(Indices) / sizeof(u32);

inline Indices load_indices(const u32* from) {
  Indices indices;
  std::memcpy(&indices, from, sizeof indices);
  return indices;
}

inline void store_indices(u32* to, Indices indices) { std::memcpy(to, &indices, sizeof indices); }

}  // namespace simd
BITMILL_KERNEL_END
