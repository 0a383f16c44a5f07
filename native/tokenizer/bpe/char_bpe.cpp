// Byte-pair encoding that starts from characters. Here a symbol is the index of an entry.
#include "tokenizer/bpe/long_words.h"
#include "tokenizer/bpe/missing.h"
#include "tokenizer/model/model.h"
#include "tokenizer/text/utf8.h"
#include "tokenizer/trie/trie.h"
#include "tokenizer/window.h"

namespace bitmill {
namespace {

// The pair table gives the index of a merge, since merges may share a rank or a result.
class IndexedMerges {
 public:
  IndexedMerges(const Image& image, size_t symbols)
      : pairs_(image.section("pairs")),
        results_(image.indices("results", symbols)),
        ranks_(image.indices("ranks", kNoMerge, results_.size())) {}

  Merge operator()(u32 left, u32 right) const {
    const u32 index = pairs_.find(left, right);
    return index < ranks_.size() ? Merge{ranks_[index], results_[index]} : Merge{kNoMerge, 0};
  }

 private:
  PairTable pairs_;
  Indices results_, ranks_;
};

class CharBpe final : public Model {
 public:
  explicit CharBpe(const Image& image)
      : ids_(image.indices("ids")),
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
        ids_per_byte_(image.scalar("ids_per_byte", 256)) {
    for (u8 form = 0; form < 4; ++form) {
      const u8 key = form & (kPrefixed * !prefix_.empty() | kSuffixed * !suffix_.empty());
      forms_[form] = characters_.walk(characters_.root(), {&key, 1});
    }
    const auto sound = [&](u32 symbol) { return symbol < symbols() || symbol == Trie::kNone; };
    check_table(std::all_of(byte_symbols_, byte_symbols_ + 256, sound), "byte_symbols");
    check_table(unknown_ < symbols() || !has_unknown(), "unknown");
    check_table(ids_per_byte_ > 0, "ids_per_byte");
  }

  size_t ids_per_byte() const override { return ids_per_byte_; }

  void encode(std::span<Word*> words, Counters& counters) const override {
    LongWordMerger<u32, IndexedMerges> merger(merges_);
    Buffer<u32> symbols, merged;
    for (Word* word : words) {
      if (const u32 id = whole_words_.find(word->bytes); id != Trie::kNone) {
        word->ids[word->count++] = id;
        continue;
      }
      symbols.clear();
      spell(word->bytes, symbols);
      if (symbols.size() <= kShortWord) {
        write_ids({symbols.data(), merge_short(symbols.data(), symbols.size())}, *word);
      } else {
        u32* const first = merged.reuse(symbols.size());
        write_ids({first, merger.merge(symbols.view(), first)}, *word);
        ++counters[Counters::kLongWords];
      }
    }
  }

 private:
  static constexpr size_t kShortWord = 64;
  enum Form : u8 { kPrefixed = 1, kSuffixed = 2 };

  size_t symbols() const { return id_starts_.size() - 1; }
  bool has_unknown() const {
    return missing_ == Missing::kUnknown || missing_ == Missing::kFusedUnknown;
  }

  // The symbols from which merging starts.
  void spell(Bytes word, Buffer<u32>& symbols) const {
    bool owes_unknown = false;  // it is written late: after any bytes that fall back meanwhile
    for (size_t at = 0, width; at < word.size(); at += width) {
      width = std::min(utf8::width(word[at]), word.size() - at);
      const Bytes character = word.subspan(at, width);
      const int form = kPrefixed * (at > 0) | kSuffixed * (at + width == word.size());
      if (const u32 symbol = characters_.walk(forms_[form], character).value;
          symbol != Trie::kNone) {
        if (std::exchange(owes_unknown, false)) symbols.push(unknown_);
        symbols.push(symbol);
      } else if (!fall_back({form & kPrefixed ? prefix_ : Bytes(), character,
                             form & kSuffixed ? suffix_ : Bytes()},
                            symbols)) {
        if (missing_ == Missing::kError) throw_unknown(character);
        if (owes_unknown && missing_ == Missing::kUnknown) symbols.push(unknown_);
        owes_unknown = has_unknown();
      }
    }
    if (owes_unknown) symbols.push(unknown_);
  }

  // Appends a symbol for each byte, if all have one.
  bool fall_back(std::initializer_list<Bytes> parts, Buffer<u32>& symbols) const {
    size_t count = 0;
    for (const Bytes part : parts) count += part.size();
    u32* to = symbols.room(count);
    for (const Bytes part : parts) {
      for (const u8 byte : part) {
        if ((*to++ = byte_symbols_[byte]) == Trie::kNone) return false;
      }
    }
    symbols.advance(count);
    return true;
  }

  // Merges in place, and returns how many symbols are left. A merge keeps its left lane.
  size_t merge_short(u32* symbols, size_t size) const {
    if (size < 2) return size;
    const IndexedMerges merges = merges_;
    u32 keys[kShortWord], results[kShortWord];  // a key is rank << 6 | lane: the least is the best
    const auto offer = [&](size_t lane, size_t next) {
      const Merge merge = merges(symbols[lane], symbols[next]);
      keys[lane] = merge.rank << 6 | static_cast<u32>(lane);
      results[lane] = merge.symbol;
    };
    for (size_t lane = 0; lane + 1 < size; ++lane) offer(lane, lane + 1);
    u64 alive = low_bits(size);
    for (;;) {
      u32 best = ~u32{0};
      for (size_t lane = 0; lane + 1 < size; ++lane) best = std::min(best, keys[lane]);
      if (best >> 6 == kNoMerge) break;
      const size_t lane = best & 63, absorbed = std::countr_zero(alive & ~u64{1} << lane);
      symbols[lane] = results[lane];
      keys[lane] = keys[absorbed] = ~u32{0};
      alive ^= u64{1} << absorbed;
      if (const u64 beyond = alive & ~u64{1} << lane) offer(lane, std::countr_zero(beyond));
      if (lane) offer(63 - std::countl_zero(alive & low_bits(lane)), lane);
    }
    size_t count = 0;
    for (; alive; alive &= alive - 1) symbols[count++] = symbols[std::countr_zero(alive)];
    return count;
  }

  void write_ids(std::span<const u32> symbols, Word& word) const {
    const size_t room = ids_per_byte_ * word.bytes.size();
    u32 count = 0;
    for (const u32 symbol : symbols) {
      for (u32 at = id_starts_[symbol]; at < id_starts_[symbol + 1]; ++at) {
        const u32 id = ids_[at];
        if (id == fused_id_ && count && word.ids[count - 1] == id) continue;
        if (count == room) check_table(false, "ids_per_byte");
        word.ids[count++] = id;
      }
    }
    word.count = count;
  }

  Indices ids_, id_starts_;  // what each symbol is written as: nearly always one id
  IndexedMerges merges_;
  Trie characters_;   // a Form, then a character
  Trie whole_words_;  // to ids
  Trie::Node forms_[4];
  const u32* byte_symbols_;
  Bytes prefix_, suffix_;
  Missing missing_;
  u32 unknown_;
  u32 fused_id_;  // a run of this id is written once
  size_t ids_per_byte_;
};

}  // namespace

ModelPointer char_bpe_model(const Image& image) { return std::make_unique<CharBpe>(image); }

}  // namespace bitmill
