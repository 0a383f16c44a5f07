#pragma once

#include "tokenizer/bpe/long_words.h"
#include "tokenizer/kernels.h"
#include "tokenizer/model/model.h"

namespace bitmill {

// Byte-level byte-pair encoding.
class Bpe final : public Model {
 public:
  Bpe(const Image& image, const Kernels& kernels);

  void encode(std::span<Word*> words, Counters& counters) const override;

  // kNoId for a byte that the vocabulary lacks. Past the table's end, ids rise with the symbols.
  // In most vocabularies they do so from the first merge on, which saves a cache miss a token.
  u32 id_of(u32 symbol) const {
    const u32 listed = std::min<u32>(symbol, ids_.size() - 1);
    return ids_[listed] + (symbol - listed);
  }

  const PairTable pairs;
  const u32* const byte_pairs;  // the merges of two bytes, at the second * 256 + the first
  // Indexed alike: the best merge that joins a lone byte to anything, where these two bytes meet.
  const u32* const rivals;
  // A merge of two bytes below this symbol is better than every merge that uses its result.
  const u32 orderly_below;

 private:
  // What happens to a byte that the vocabulary lacks.
  enum class Missing : u8 {
    kNone,
    kDropped,       // before merging, so that its neighbours may join
    kUnknown,       // one unknown token each
    kFusedUnknown,  // one for each run
    kError,         // unless a merge takes it
  };

  bool lacks_byte(Bytes word) const;
  void encode_with_missing_bytes(Word& word, LongWordMerger& merger) const;
  void append_merged(Bytes bytes, Word& word, LongWordMerger& merger) const;

  const Kernels& kernels_;
  std::span<const u32> ids_;
  Missing missing_;
  u32 unknown_id_;
};

}  // namespace bitmill
