#pragma once

#include "core/buffer.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {

// Makes valid UTF-8 of bytes that arrive in parts. As in Python and the Unicode standard, each
// longest run of bytes that could have begun a character, and each other stray byte, becomes
// U+FFFD.
class Utf8Mender {
 public:
  // Appends the characters that are now complete.
  void push(Bytes bytes, Buffer<u8>& to) {
    u8* const start = to.room(kReplacementSize * (size_ + bytes.size()));
    u8* next = start;
    for (const u8 byte : bytes) {
      if (size_ && !continues(byte)) next = replace(next);
      if (byte < 0x80) {
        *next++ = byte;
        continue;
      }
      unfinished_[size_++] = byte;
      if (unfinished_[0] < 0xC2 || unfinished_[0] > 0xF4) {
        next = replace(next);
      } else if (size_ == utf8::width(unfinished_[0])) {
        std::memcpy(next, unfinished_, sizeof unfinished_);
        next += std::exchange(size_, 0);
      }
    }
    to.advance(next - start);
  }

  void flush(Buffer<u8>& to) {
    if (!size_) return;
    replace(to.room(kReplacementSize));
    to.advance(kReplacementSize);
  }

  // The first bytes of a character, which are held back.
  Bytes unfinished() const { return {unfinished_, size_}; }

 private:
  static constexpr size_t kReplacementSize = 3;

  // The second byte's range rules out overlong forms, surrogates, and codes beyond U+10FFFF.
  bool continues(u8 byte) const {
    const u8 first = size_ == 1 ? unfinished_[0] : 0;
    const u8 lowest = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    const u8 highest = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    return lowest <= byte && byte <= highest;
  }

  u8* replace(u8* to) {
    size_ = 0;
    return utf8::write(0xFFFD, to);
  }

  u8 unfinished_[4]{};
  size_t size_ = 0;
};

}  // namespace bitmill
