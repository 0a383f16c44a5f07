#pragma once

#include <algorithm>

#include "core/system.h"

namespace bitmill {

// One thread's direct-mapped cache of recent short words that have a single id, which make up most
// of any text. Each has one possible slot, so a vector of words is looked up at once, without a
// branch.
//
//   bytes 0 to 11    the word, padded with zeros
//   bytes 12 to 15   its size << 28 | its id
class HotWords {
 public:
  static constexpr u32 kSlotBytes = 16, kMaxWordBytes = 12;
  static constexpr int kIdBits = 28;

  explicit HotWords(size_t cache_bytes)
      : bytes_(std::bit_floor(std::clamp<size_t>(cache_bytes / 32, 2 * kSlotBytes, kMaxBytes))),
        memory_(bytes_ + kSlotBytes, 0) {}

  u8* slots() const { return memory_.data(); }

  // A hash that is shifted right by this much is a slot's number.
  int shift() const { return std::countl_zero(static_cast<u32>(bytes_ / kSlotBytes - 1)); }

  // The offset of a slot that no word has, for stores that would otherwise need a branch.
  u32 spare() const { return static_cast<u32>(bytes_); }

  // Probing does not pay for a short text, or in a script whose words are mostly long. So after a
  // batch in which most pieces missed, the next few batches skip it.
  bool are_worth_probing(size_t pieces) {
    if (pieces < kLeastPieces) return false;
    if (batches_to_skip_ == 0) return true;
    --batches_to_skip_;
    return false;
  }
  void note_result(size_t pieces, size_t cold) {
    if (cold > pieces / 2) batches_to_skip_ = 7;
  }

 private:
  static constexpr size_t kLeastPieces = 64;
  static constexpr size_t kMaxBytes = size_t{128} << 10;  // more would crowd the CPU's L2 cache

  size_t bytes_;
  Pages memory_;
  size_t batches_to_skip_ = 0;
};

}  // namespace bitmill
