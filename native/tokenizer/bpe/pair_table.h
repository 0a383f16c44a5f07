#pragma once

#include <vector>

#include "core/image.h"

namespace bitmill {

// BPE works on symbols, which each model numbers in its own way.
inline constexpr int kSymbolBits = 21;
inline constexpr u32 kNoMerge = (1 << 26) - 1;

inline u64 pair_of(u64 left, u64 right) { return left << kSymbolBits | right; }

// Maps a pair of symbols to its merge, by a perfect hash. A pair's hash selects a bucket, whose
// 16-bit pilot is mixed into the hash to select a slot. The pilots are chosen so that no two pairs
// share a slot. A slot is 64 bits:
//
//   bits 63 to 43   42 to 22       21 to 0
//   left symbol     right symbol   the merge (merges.h says what it means)
class PairTable {
 public:
  struct Tables {
    std::vector<u16> pilots;
    std::vector<u64> slots;  // an unused slot is kEmpty
  };

  // Merge i joins lefts[i] and rights[i] into merged[i].
  static Tables build(std::span<const u32> lefts, std::span<const u32> rights,
                      std::span<const u32> merged);

  explicit PairTable(const Image& image)
      : pilots_(image.array<u16>("pilots")), slots_(image.array<u64>("slots")) {
    check_table(!pilots_.empty() && !slots_.empty() && read(slot(kEdge), kEdge) == kNoMerge,
                "pairs");
  }

  const u64* slot(u64 pair) const {
    const u64 hash = mix(pair);
    return &slots_[place(hash, pilots_[scale(hash, pilots_.size())], slots_.size())];
  }

  // The merge in a pair's slot, or kNoMerge if the slot holds another pair.
  static u32 read(const u64* slot, u64 pair) {
    const u64 merged = *slot ^ pair << kMergedBits;
    return static_cast<u32>(merged | -u64{merged >> kMergedBits != 0}) & kNoMerge;
  }

  u32 find(u32 left, u32 right) const {
    return read(slot(pair_of(left, right)), pair_of(left, right));
  }

 private:
  static constexpr int kMergedBits = 22;
  static constexpr u64 kEdge = ~u64{0};  // the pair that stands for a word's edge
  // An empty slot matches neither a real pair, since no symbol is this high, nor kEdge.
  static constexpr u64 kEmpty = ~u64{0} << (kMergedBits + 1);

  static u64 mix(u64 pair) { return pair * 0x9E3779B97F4A7C15; }
  static size_t scale(u64 hash, size_t size) { return (hash >> 32) * size >> 32; }
  static size_t place(u64 hash, u64 pilot, size_t size) {
    return scale((hash ^ pilot) * 0xD6E8FEB86659FD93, size);
  }

  std::span<const u16> pilots_;
  std::span<const u64> slots_;
};

}  // namespace bitmill
