#pragma once

#include "tokenizer/bpe/missing.h"
#include "tokenizer/bpe/run_merger.h"
#include "tokenizer/model/model.h"

namespace bitmill {

// Byte-level byte-pair encoding. The symbols 0 to 255 are the bytes, and the rest are the results
// of merges in the order of their ranks, so a merge's result is also its rank.
class Bpe final : public Model {
 public:
  Bpe(const Image& image, const Kernels& kernels);

  void encode(std::span<Word*> words, Counters& counters) const override;
  bool takes_any_bytes() const override { return true; }

  // A symbol's id, or kNoId for a byte that the vocabulary lacks. Past the table's end, ids rise by
  // one with each symbol. In most vocabularies that holds from the first merge on, which saves a
  // cache miss for each token.
  u32 id_of(u32 symbol) const {
    const u32 listed = std::min<u32>(symbol, ids_.size() - 1);
    return ids_[listed] + (symbol - listed);
  }

  const RankedMerges merges;
  const u32* const byte_pairs;  // the merges of two bytes, at the second * 256 + the first
  // Indexed like `byte_pairs`: the best merge that can join a single byte to its neighbouring
  // token, at a place where these two bytes meet.
  const u32* const rivals;
  // A merge of two bytes below this symbol is better than every merge that uses its result.
  const u32 orderly_below;

 private:
  using Merger = RunMerger<u8, RankedMerges>;
  struct LongWordSource;

  bool lacks_byte(Bytes word) const;
  void encode_with_missing_bytes(Word& word, Merger& merger) const;
  void append_merged(Bytes bytes, Word& word, Merger& merger) const;

  const Kernels& kernels_;
  std::span<const u32> ids_;
  Missing missing_;
  u32 unknown_id_;
};

}  // namespace bitmill
