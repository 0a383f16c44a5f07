#pragma once

#include "tokenizer/bpe/heap_merger.h"

namespace bitmill {

// Merges a word of any length a stretch at a time, in linear time and in cache.
//
// Two encodings join into the encoding of the joined text exactly when the two tokens that meet,
// encoded together, stay as they are. So each stretch starts where a token of the last one ended,
// well short of that one's end, and the joint is checked. If it fails, the word starts again with
// longer stretches.
class LongWordMerger {
 public:
  explicit LongWordMerger(PairTable pairs) : pairs_(pairs) {}

  // Writes the word's symbols, at most one for each byte, and returns their end.
  u32* merge(Bytes word, u32* to);

 private:
  using Token = HeapMerger::Token;

  // Null if a joint fails.
  u32* merge_in_stretches(Bytes word, size_t stretch_size, u32* to);
  bool holds(const u8* joint, Token left, Token right);

  PairTable pairs_;
  HeapMerger stretches_, joints_;
  u64 last_good_joint_ = ~u64{0};
};

}  // namespace bitmill
