// Byte-pair encoding that starts from characters. Here a symbol is the index of an entry.
#include "tokenizer/bpe/long_words.h"
#include "tokenizer/bpe/missing.h"
#include "tokenizer/model/model.h"
#include "tokenizer/text/utf8.h"
#include "tokenizer/trie/trie.h"
#include "tokenizer/window.h"

namespace bitmill {
namespace {

class CharBpe final : public Model {
 public:
  CharBpe(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        ids_(image.indices("ids")),
        id_starts_(image.starts("id_starts", ids_.size())),
        merges_(image, symbols()),
        characters_(image.section("characters"), symbols()),
        whole_words_(image.section("whole_words")),
        byte_symbols_(image.data<u32>("byte_symbols", 256)),
        prefix_(image.array<u8>("prefix")),
        suffix_(image.array<u8>("suffix")),
        missing_(image.scalar<Missing>("missing", static_cast<u64>(Missing::kError))),
        unknown_(image.scalar<u32>("unknown", symbols())),
        fused_id_(image.scalar<u32>("fused_id")),
        has_bytes_(std::count(byte_symbols_, byte_symbols_ + 256, Trie::kNone) < 256),
        ids_per_byte_(1 + has_bytes_ * (prefix_.size() + suffix_.size())) {
    for (u8 form = 0; form < 4; ++form) {
      const u8 key = form & (kPrefixed * !prefix_.empty() | kSuffixed * !suffix_.empty());
      forms_[form] = characters_.walk(characters_.root(), {&key, 1});
    }
    const auto sound = [&](u32 symbol) { return symbol < symbols() || symbol == Trie::kNone; };
    check_table(std::all_of(byte_symbols_, byte_symbols_ + 256, sound), "byte_symbols");
    check_table(unknown_ < symbols() || !has_unknown(), "unknown");
    check_table(ids_per_byte_ <= 256, "affixes");
  }

  size_t ids_per_byte() const override { return ids_per_byte_; }

  // While a word is merged, its `ids` array holds symbols, which are turned into ids at the end.
  void encode(std::span<Word*> words, Counters& counters) const override {
    std::vector<Word*> long_words;
    size_t short_words = 0;
    for (Word* word : words) {
      if (const u32 id = whole_words_.find(word->bytes); id != Trie::kNone) {
        word->ids[word->count++] = id;
        continue;
      }
      spell(*word);
      if (word->count <= kLockstepSymbols) {
        words[short_words++] = word;
      } else {
        long_words.push_back(word);
      }
    }
    if (!long_words.empty()) merge_long_words(LongWordSource{*this}, long_words);
    counters[Counters::kLongWords] += long_words.size();
    kernels_.merge_symbols(merges_, words.first(short_words));
    counters[Counters::kLockstepWords] += short_words;
    for (Word* word : words.first(short_words)) {
      u32 symbols[kLockstepSymbols];
      write_ids({symbols, std::copy_n(word->ids, word->count, symbols)}, *word);
    }
  }

 private:
  enum Form : u8 { kPrefixed = 1, kSuffixed = 2 };

  struct LongWordSource {
    using Unit = u32;
    using Merges = IndexedMerges;

    const Merges& merges() const { return bpe.merges_; }
    static std::span<const u32> units(const Word& word) { return {word.ids, word.count}; }
    static void load(std::span<const u32> units, Word& to) {
      std::ranges::copy(units, to.ids);
      to.count = static_cast<u32>(units.size());
    }
    void merge(std::span<Word* const> words) const { bpe.kernels_.merge_symbols(merges(), words); }
    static u32 token(u32 symbol) { return symbol; }
    void finish(Word& word, std::span<const u32> symbols) const { bpe.write_ids(symbols, word); }

    const CharBpe& bpe;
  };

  size_t symbols() const { return id_starts_.size() - 1; }
  bool has_unknown() const {
    return missing_ == Missing::kUnknown || missing_ == Missing::kFusedUnknown;
  }

  // Writes the word's initial symbols, from which merging starts.
  void spell(Word& word) const {
    const Bytes text = word.bytes;
    const Trie characters = characters_;
    u32* to = word.ids;
    bool owes_unknown = false;  // it is written late: after any bytes that fall back meanwhile
    for (size_t at = 0, width; at < text.size(); at += width) {
      width = std::min(utf8::width(text[at]), text.size() - at);
      const Bytes character = text.subspan(at, width);
      const int form = kPrefixed * (at > 0) | kSuffixed * (at + width == text.size());
      if (const u32 symbol = characters.walk(forms_[form], character).value;
          symbol != Trie::kNone) {
        if (std::exchange(owes_unknown, false)) *to++ = unknown_;
        *to++ = symbol;
      } else if (!fall_back({form & kPrefixed ? prefix_ : Bytes(), character,
                             form & kSuffixed ? suffix_ : Bytes()},
                            to)) {
        if (missing_ == Missing::kError) throw_unknown(character);
        if (owes_unknown && missing_ == Missing::kUnknown) *to++ = unknown_;
        owes_unknown = has_unknown();
      }
    }
    if (owes_unknown) *to++ = unknown_;
    word.count = static_cast<u32>(to - word.ids);
  }

  // Writes a symbol for each byte, if all have one.
  bool fall_back(std::initializer_list<Bytes> parts, u32*& to) const {
    if (!has_bytes_) return false;
    u32* next = to;
    for (const Bytes part : parts) {
      for (const u8 byte : part) {
        if ((*next++ = byte_symbols_[byte]) == Trie::kNone) return false;
      }
    }
    to = next;
    return true;
  }

  void write_ids(std::span<const u32> symbols, Word& word) const {
    const size_t room = ids_per_byte_ * word.bytes.size();
    u32 count = 0;
    for (const u32 symbol : symbols) {
      for (u32 at = id_starts_[symbol]; at < id_starts_[symbol + 1]; ++at) {
        const u32 id = ids_[at];
        if (id == fused_id_ && count && word.ids[count - 1] == id) continue;
        if (count == room) check_table(false, "ids");
        word.ids[count++] = id;
      }
    }
    word.count = count;
  }

  const Kernels& kernels_;
  Indices ids_, id_starts_;  // what each symbol is written as: nearly always one id
  IndexedMerges merges_;
  Trie characters_;   // maps a Form byte followed by a character to its symbol
  Trie whole_words_;  // maps a word to its id
  Trie::Node forms_[4];
  const u32* byte_symbols_;
  Bytes prefix_, suffix_;
  Missing missing_;
  u32 unknown_;
  u32 fused_id_;  // a run of this id is written once
  bool has_bytes_;
  size_t ids_per_byte_;
};

}  // namespace

ModelPointer char_bpe_model(const Image& image, const Kernels& kernels) {
  return std::make_unique<CharBpe>(image, kernels);
}

}  // namespace bitmill
