#pragma once

#include <optional>
#include <vector>

#include "core/buffer.h"

namespace bitmill {

// Ends a text, which arrives in parts, before the first of some strings to be complete. If several
// end at one place, the longest counts. The result does not depend on where the parts were cut.
//
// Each string has a Knuth-Morris-Pratt matcher, so the time is linear whatever the strings are.
class StopFinder {
 public:
  // The string must not be empty.
  void add(Bytes stop);

  // Appends what can no longer be the start of a stop string. After a stop it appends nothing.
  void push(Bytes text, Buffer<u8>& to);
  // Appends what is held back.
  void flush(Buffer<u8>& to);
  void restart();

  bool is_empty() const { return matchers_.empty(); }
  // The longest end of the text that begins a stop string.
  Bytes held() const;
  // The index of the string that ended the text.
  std::optional<size_t> found() const { return found_; }

 private:
  struct Matcher {
    size_t after(size_t count, u8 byte) const;

    std::vector<u8> stop;
    std::vector<size_t> borders;  // for each prefix, its longest shorter prefix that also ends it
    size_t matched = 0;
  };

  void forget();

  std::vector<Matcher> matchers_;
  std::optional<size_t> found_;
};

}  // namespace bitmill
