#pragma once

#include "core/bitset.h"
#include "core/image.h"

namespace bitmill {

// Whether a vocabulary entry can span two neighbouring three-byte characters. Where none can, no
// merge crosses there and the sides encode alone, which turns a run of CJK into cacheable words.
// Both tables may claim a span that no entry makes: that only loses a cut.
class SafeCuts {
 public:
  explicit SafeCuts(const Image& image)
      : enabled_(!image.empty()),
        multiplier_(enabled_ ? image.scalar("multiplier") : 0),
        whole_(enabled_ ? image.data<u64>("whole") : nullptr),
        partial_(enabled_ ? image.data<u64>("partial") : nullptr) {}

  bool enabled() const { return enabled_; }

  // `right` points at the second character.
  bool spanned(const u8* right) const {
    const u64 six_bytes = load<u64>(right - 3) << 16;
    const u32 middle = (right[-1] & 0x3F) << 10 | (right[0] & 0x0F) << 6 | (right[1] & 0x3F);
    const bool by_whole = test_bit(whole_, six_bytes * multiplier_ >> (64 - kHashBits));
    return by_whole | test_bit(partial_, middle);
  }

 private:
  static constexpr int kHashBits = 19;

  bool enabled_;
  u64 multiplier_;
  const u64* whole_;    // hashed: entries that hold both characters
  const u64* partial_;  // by the three middle bytes: entries that begin or end inside one of them
};

}  // namespace bitmill
