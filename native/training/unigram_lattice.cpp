#include "training/unigram_lattice.h"

#include <algorithm>

#include "core/errors.h"
#include "tokenizer/text/utf8.h"

namespace bitmill::training {

// A longer word is cut, which bounds each task's time and memory and costs one token at most.
constexpr size_t kLongestLatticeWord = 4096;

Lattice::Lattice(const WordCounts& counts) {
  size_t places = 1;
  for (size_t index = 0; index < counts.size(); ++index) {
    const Bytes word = counts.word(index);
    const size_t length = word.size() - std::ranges::count_if(word, utf8::is_continuation);
    places += length + length / kLongestLatticeWord + 1;
  }
  if (places >= kNoPiece) throw LimitError("there are too many distinct words; train on a sample");
  text.reserve(places);
  words.reserve(counts.size());
  text.push_back(kEndOfWord);
  for (size_t index = 0; index < counts.size(); ++index) {
    const Bytes word = counts.word(index);
    for (size_t at = 0; at < word.size();) {
      const size_t begin = text.size();
      while (at < word.size() && text.size() - begin < kLongestLatticeWord) {
        text.push_back(utf8::read(word.data(), at));
      }
      words.push_back(
          {static_cast<u32>(begin), static_cast<u32>(text.size()), counts.count(index)});
      corpus_length += (text.size() - begin) * counts.count(index);
      text.push_back(kEndOfWord);
    }
  }
}

void Lattice::keep(std::span<const u8> flags) {
  std::vector<u32> heirs(pieces.size());  // each piece's new number, or its longest kept prefix's
  u32 kept = 0;
  for (size_t index = 0; index < pieces.size(); ++index) {
    Piece piece = pieces[index];
    if (piece.shorter != kNoPiece) piece.shorter = heirs[piece.shorter];
    if (flags[index] || piece.length == 1) {
      pieces[kept] = piece;
      heirs[index] = kept++;
    } else {
      heirs[index] = piece.shorter;
    }
  }
  pieces.resize(kept);
  for (u32& piece : longest) {
    if (piece != kNoPiece) piece = heirs[piece];
  }
}

}  // namespace bitmill::training
