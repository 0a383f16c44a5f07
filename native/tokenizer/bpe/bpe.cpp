#include "tokenizer/bpe/bpe.h"

#include "tokenizer/window.h"

namespace bitmill {

Bpe::Bpe(const Image& image, const Kernels& kernels)
    : merges{PairTable(image.section("pairs"))},
      byte_pairs(image.data<u32>("byte_pairs", 256 * 256)),
      rivals(image.data<u32>("rivals", 256 * 256)),
      orderly_below(image.scalar<u32>("orderly_below")),
      kernels_(kernels),
      ids_(image.array<u32>("ids")),
      missing_(image.scalar<Missing>("missing")),
      unknown_id_(image.scalar<u32>("unknown_id")) {
  check_table(ids_.size() >= 256, "ids");
}

void Bpe::encode(std::span<Word*> words, Counters& counters) const {
  Merger merger(merges);
  size_t short_words = 0;
  for (Word* word : words) {
    if (missing_ != Missing::kNone && lacks_byte(word->bytes)) {
      encode_with_missing_bytes(*word, merger);
    } else if (word->bytes.size() > kLockstepSymbols) {
      append_merged(word->bytes, *word, merger);
      ++counters[Counters::kLongWords];
    } else {
      words[short_words++] = word;
    }
  }
  kernels_.merge_bytes(*this, words.first(short_words));
  counters[Counters::kLockstepWords] += short_words;
}

bool Bpe::lacks_byte(Bytes word) const {
  return std::ranges::any_of(word, [&](u8 byte) { return id_of(byte) == kNoId; });
}

void Bpe::encode_with_missing_bytes(Word& word, Merger& merger) const {
  std::vector<u8> known;
  bool after_unknown = false;
  for (const u8 byte : word.bytes) {
    if (id_of(byte) != kNoId || missing_ == Missing::kError) {
      known.push_back(byte);
      after_unknown = false;
    } else if (missing_ != Missing::kDropped) {
      append_merged(known, word, merger);
      known.clear();
      if (missing_ == Missing::kUnknown || (missing_ == Missing::kFusedUnknown && !after_unknown))
        word.ids[word.count++] = unknown_id_;
      after_unknown = true;
    }
  }
  append_merged(known, word, merger);
}

void Bpe::append_merged(Bytes bytes, Word& word, Merger& merger) const {
  const std::span<u32> tokens(word.ids + word.count, merger.merge(bytes, word.ids + word.count));
  word.count += static_cast<u32>(tokens.size());
  for (u32& token : tokens) {
    // A byte that the vocabulary lacks is an error only if no merge has taken it.
    if (const u8 byte = static_cast<u8>(token); id_of(token) == kNoId) throw_unknown({&byte, 1});
    token = id_of(token);
  }
}

}  // namespace bitmill
