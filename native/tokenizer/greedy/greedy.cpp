// The models that take the longest entry at each place and never look back.
#include "tokenizer/model/model.h"
#include "tokenizer/text/utf8.h"
#include "tokenizer/trie/trie.h"
#include "tokenizer/window.h"

namespace bitmill {
namespace {

template <class Family>
class Greedy : public Model {
 public:
  explicit Greedy(const Image& image)
      : entries_(image.section("entries")), unknown_id_(image.scalar<u32>("unknown_id")) {}

  void encode(std::span<Word*> words, Counters&) const override {
    for (Word* word : words) {
      word->count = static_cast<u32>(
          static_cast<const Family&>(*this).write(word->bytes, word->ids) - word->ids);
    }
  }

 protected:
  u32* write_unknown(Bytes text, u32* to) const {
    if (unknown_id_ == kNoId) throw_unknown(text);
    *to = unknown_id_;
    return to + 1;
  }

  Trie entries_;

 private:
  u32 unknown_id_;
};

// Takes the longest match over raw bytes. A byte that starts no entry is unknown.
class LongestMatch final : public Greedy<LongestMatch> {
 public:
  explicit LongestMatch(const Image& image)
      : Greedy(image), longest_entry_(image.scalar("longest_entry", Window::kMaxBytes)) {}

  bool takes_any_bytes() const override { return true; }

  u32* write(Bytes text, u32* to) const {
    const Trie entries = entries_;
    for (u32 last = Trie::kNone; !text.empty();) {
      const Trie::Match match = entries.longest(text);
      if (!match.size) {
        to = write_unknown(text.first(1), to);
        text = text.subspan(1);
        continue;
      }
      const size_t turns = match.value == last ? repeats(text, match.size) : 1;
      to = std::fill_n(to, turns, last = match.value);
      text = text.subspan(turns * match.size);
    }
    return to;
  }

 private:
  // How many times in a row the match at the start of `text` occurs. It recurs for as long as all
  // the bytes that a search could read are the same again.
  size_t repeats(Bytes text, size_t period) const {
    constexpr size_t kStride = 64;
    size_t same = 0;
    while (same + period + kStride <= text.size() &&
           std::memcmp(&text[same], &text[same + period], kStride) == 0) {
      same += kStride;
    }
    return 1 + (same < longest_entry_ + period ? 0 : (same - longest_entry_) / period);
  }

  size_t longest_entry_;
};

// A word's first part and its later parts are entries under different prefixes. One part that
// matches nothing makes the whole word unknown.
class WordPiece final : public Greedy<WordPiece> {
 public:
  explicit WordPiece(const Image& image)
      : Greedy(image),
        first_(entries_.walk(entries_.root(), image.array<u8>("word_prefix"))),
        later_(entries_.walk(entries_.root(), image.array<u8>("part_prefix"))),
        max_characters_(image.scalar("max_characters")) {}

  size_t ids_per_byte() const override { return first_.value == Trie::kNone ? 1 : 2; }

  u32* write(Bytes word, u32* const start) const {
    if (word.size() > max_characters_ && is_too_long(word)) return write_unknown(word, start);
    const Trie entries = entries_;
    Trie::Match match = entries.longest(first_, word);
    if (!match.size) match.value = first_.value;  // the prefix may be an entry by itself
    u32* to = start;
    for (Bytes rest = word; match.value != Trie::kNone; match = entries.longest(later_, rest)) {
      *to++ = match.value;
      rest = rest.subspan(match.size);
      if (rest.empty()) return to;
    }
    return write_unknown(word, start);
  }

 private:
  bool is_too_long(Bytes word) const {
    return word.size() / 4 > max_characters_ ||
           word.size() - std::ranges::count_if(word, utf8::is_continuation) > max_characters_;
  }

  Trie::Node first_, later_;
  size_t max_characters_;
};

// A word is an entry, or unknown.
class WordLevel final : public Greedy<WordLevel> {
 public:
  using Greedy::Greedy;

  u32* write(Bytes word, u32* to) const {
    *to = entries_.find(word);
    return *to == Trie::kNone ? write_unknown(word, to) : to + 1;
  }
};

}  // namespace

ModelPointer longest_match_model(const Image& image) {
  return std::make_unique<LongestMatch>(image);
}
ModelPointer word_level_model(const Image& image) { return std::make_unique<WordLevel>(image); }
ModelPointer word_piece_model(const Image& image) { return std::make_unique<WordPiece>(image); }

}  // namespace bitmill
