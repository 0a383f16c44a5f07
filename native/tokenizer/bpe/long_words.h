#pragma once

#include "core/buffer.h"
#include "tokenizer/bpe/heap_merger.h"

namespace bitmill {

// Merges a word of any length a stretch at a time, in linear time and in cache.
//
// Two encodings join into the encoding of the joined text exactly when the two tokens that meet,
// encoded together, stay as they are. So each stretch starts where a token of the last one ended,
// well short of that one's end, and the joint is checked. If it fails, the stretches grow.
class LongWordMerger {
 public:
  using Token = HeapMerger::Token;

  explicit LongWordMerger(PairTable pairs) : pairs_(pairs) {}

  // The result lasts until the next call.
  std::span<const Token> merge(Bytes word);

 private:
  const std::vector<Token>& merge_stretch(Bytes stretch);
  bool holds(const u8* joint, Token left, Token right);

  PairTable pairs_;
  HeapMerger stretches_, joints_;
  Buffer<Token> tokens_;

  // A run of one character repeats the same stretch and the same joint, so the last are kept.
  Bytes last_stretch_;
  const std::vector<Token>* last_tokens_ = nullptr;
  u64 last_good_joint_ = ~u64{0};
};

}  // namespace bitmill
