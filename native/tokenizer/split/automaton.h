#pragma once

#include "tokenizer/split/delimiter.h"
#include "tokenizer/text/code_table.h"

namespace bitmill {

// A pattern's automaton; patterns/automaton.py says how to read it.
class Automaton {
 public:
  explicit Automaton(const Image& image);

  // Reports the matches in `text` from left to right, in time linear in its size.
  void find_all(Bytes text, Delimiter& delimiter) const;

 private:
  template <bool Bytewise>
  class Search;

  CodeTable classes_;
  std::span<const u32> starts_;  // by the previous character's class; the last is for none
  std::span<const u32> moves_;   // at state + class: next state * 2 + whether a match ends here
  bool looks_behind_;
  bool bytewise_;  // each byte counts as the character of its number
};

}  // namespace bitmill
