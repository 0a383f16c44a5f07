#pragma once

#include <array>

#include "tokenizer/split/delimiter.h"
#include "tokenizer/text/code_table.h"

namespace bitmill {

struct MatchList {
  void match(size_t start, size_t stop) { spans.emplace_back(start, stop); }

  std::vector<std::pair<size_t, size_t>> spans;
};

// A pattern's automaton; patterns/automaton.py says how to read it.
class Automaton {
 public:
  explicit Automaton(const Image& image);

  // Reports the matches in `text` from left to right, in time linear in its size.
  // `Sink` is a Delimiter or a MatchList.
  template <class Sink>
  void find_all(Bytes text, Sink& sink) const;

  bool is_bytewise() const { return bytewise_; }

 private:
  template <bool Bytewise>
  class Search;

  Indices starts_;  // by the previous character's class; the last is for none
  // At state + class: the next state << 1 | whether a match ends before this character.
  Indices moves_;
  CodeTable classes_;
  std::array<bool, 256> is_idle_{};  // by byte: no match starts there
  bool looks_behind_;
  bool bytewise_;  // each byte is read as the code point of the same value
};

}  // namespace bitmill
