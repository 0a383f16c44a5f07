#pragma once

#include <string>
#include <vector>

#include "training/word_counts.h"

namespace bitmill::training {

// Every way to spell the distinct words with a set of pieces. Each character names the longest
// piece that begins at it, and each piece the next shorter one, so nothing is ever looked up.
struct Lattice {
  static constexpr u32 kNoPiece = ~u32{0};
  static constexpr char32_t kEndOfWord = 0x110000;

  struct Word {
    u32 begin, end;
    u64 count;
  };

  struct Piece {
    u32 length;
    u32 shorter;  // the longest other piece that this one begins with
    u32 place;    // one where it occurs
  };

  // The words must be valid UTF-8. There are no pieces yet.
  explicit Lattice(const WordCounts& counts);

  // Drops the pieces whose flag is zero, except for single characters.
  void keep(std::span<const u8> flags);

  std::u32string text;  // with kEndOfWord before and after each word
  std::vector<Word> words;
  u64 corpus_length = 0;      // in characters, with the words' repeats
  std::vector<Piece> pieces;  // in the order of their spellings
  std::vector<u32> longest;   // by place in the text
};

}  // namespace bitmill::training
