#pragma once

#include <algorithm>

#include "core/types.h"

namespace bitmill {

// A word and its ids, packed in 32-bit units. The fold and the word table are sequences of these.
//
//   header   count << 16 | size
//   ids      count of them
//   bytes    size of them, padded to a unit
class Record {
 public:
  explicit Record(const u32* at) : at_(at) {}

  static size_t units(size_t size, size_t count) { return 1 + count + (size + 3) / 4; }

  static void write(u32* to, Bytes word, std::span<const u32> ids) {
    *to = static_cast<u32>(ids.size() << 16 | word.size());
    std::memcpy(std::copy(ids.begin(), ids.end(), to + 1), word.data(), word.size());
  }

  std::span<const u32> ids() const { return {at_ + 1, *at_ >> 16}; }
  Bytes word() const {
    return {reinterpret_cast<const u8*>(at_ + 1 + ids().size()), *at_ & 0xFFFF};
  }
  size_t units() const { return units(word().size(), ids().size()); }

 private:
  const u32* at_;
};

}  // namespace bitmill
