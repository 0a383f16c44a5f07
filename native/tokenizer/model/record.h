#pragma once

#include <algorithm>

#include "core/types.h"

namespace bitmill {

// A word and its ids, packed in 32-bit units. The fold and the word cache are rows of these.
//
//   header   count << 20 | size << 8 | quick size
//   ids      count of them
//   bytes    size of them, padded to a unit
class Record {
 public:
  // The probe loop compares one vector of bytes and copies one of ids. A record that fits has its
  // size as its quick size. Any other has 0, which no word matches, and is found as a miss.
  static constexpr size_t kQuickBytes = 32, kQuickIds = 8;

  explicit Record(const u32* at) : at_(at) {}

  static size_t units(size_t size, size_t count) { return 1 + count + (size + 3) / 4; }

  static void write(u32* to, Bytes word, std::span<const u32> ids) {
    const bool quick = word.size() <= kQuickBytes && ids.size() - 1 < kQuickIds;
    *to = static_cast<u32>(ids.size() << 20 | word.size() << 8 | (quick ? word.size() : 0));
    std::memcpy(std::copy(ids.begin(), ids.end(), to + 1), word.data(), word.size());
  }

  u32 quick_size() const { return *at_ & 0xFF; }
  std::span<const u32> ids() const { return {at_ + 1, *at_ >> 20}; }
  Bytes word() const {
    return {reinterpret_cast<const u8*>(at_ + 1 + ids().size()), *at_ >> 8 & 0xFFF};
  }
  size_t units() const { return units(word().size(), ids().size()); }

 private:
  const u32* at_;
};

}  // namespace bitmill
