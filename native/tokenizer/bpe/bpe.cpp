#include "tokenizer/bpe/bpe.h"

#include "tokenizer/bpe/long_words.h"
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

struct Bpe::LongWordSource {
  using Unit = u8;
  using Merges = RankedMerges;

  const Merges& merges() const { return bpe.merges; }
  static Bytes units(const Word& word) { return word.bytes; }
  static void load(Bytes units, Word& to) { to.bytes = units; }
  void merge(std::span<Word* const> words) const { bpe.kernels_.merge_bytes(bpe, words); }
  u32 token(u32 symbol) const { return bpe.id_of(symbol); }
  static void finish(Word& word, std::span<const u32> ids) {
    std::ranges::copy(ids, word.ids);
    word.count = static_cast<u32>(ids.size());
  }

  const Bpe& bpe;
};

void Bpe::encode(std::span<Word*> words, Counters& counters) const {
  std::vector<Word*> long_words;
  size_t short_words = 0;
  for (Word* word : words) {
    if (missing_ != Missing::kNone && lacks_byte(word->bytes)) {
      Merger merger(merges);
      encode_with_missing_bytes(*word, merger);
    } else if (word->bytes.size() > kLockstepSymbols) {
      long_words.push_back(word);
    } else {
      words[short_words++] = word;
    }
  }
  kernels_.merge_bytes(*this, words.first(short_words));
  if (!long_words.empty()) merge_long_words(LongWordSource{*this}, long_words);
  counters[Counters::kLockstepWords] += short_words;
  counters[Counters::kLongWords] += long_words.size();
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
