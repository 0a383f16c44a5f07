#pragma once

#include <algorithm>
#include <vector>

#include "tokenizer/text/utf8.h"

namespace bitmill {

// Reproduces the source positions that tokenizers gives to a character map's output, in one piece.
class ReplacedPlaces {
 public:
  // `written` and `places` end with the `replacement` of text[begin, end).
  void place(const u8* text, size_t begin, size_t end, Bytes replacement, Bytes written,
             std::span<u32> places) {
    if (written.empty()) {
      for (size_t at = begin; at < end; at += utf8::width(text[at])) ++lost_;
      return;
    }
    if (replacement.empty()) {  // a character that was added just before takes this one's place
      if (added_until_ != written.size()) return;
      size_t first = written.size();
      utf8::read_back(written.data(), first);
      std::ranges::fill(places.last(written.size() - first), begin);
      added_until_ = 0;
      return;
    }
    // The characters pair off, and those that are left over are added to the last.
    u32* to = places.data() + places.size() - replacement.size();
    size_t at = begin;
    for (size_t i = 0; i < replacement.size(); ++i) {
      if (i && !utf8::is_continuation(replacement[i])) {
        const size_t next = at + utf8::width(text[at]);
        if (next < end) at = next;
        if (next >= end) added_until_ = written.size();
      }
      to[i] = static_cast<u32>(at);
    }
  }

  // tokenizers loses count of the characters that it removes from the start, so all later positions
  // lag by that many.
  void shift(const u8* text, size_t begin, size_t end, std::span<u32> places) const {
    if (!lost_) return;
    std::vector<u32> starts;
    for (size_t at = begin; at < end; at += utf8::width(text[at])) starts.push_back(at);
    for (u32& place : places) {
      const size_t count = std::ranges::upper_bound(starts, place) - starts.begin();
      place = starts[std::max(count, lost_ + 1) - lost_ - 1];
    }
  }

 private:
  size_t lost_ = 0, added_until_ = 0;
};

}  // namespace bitmill
