// SentencePiece's table of replacements, which two libraries apply in two ways.
#include "tokenizer/steps/replaced_places.h"
#include "tokenizer/steps/rewriter.h"
#include "tokenizer/text/char_finder.h"
#include "tokenizer/text/graphemes.h"
#include "tokenizer/text/strings.h"
#include "tokenizer/trie/trie.h"

namespace bitmill {
namespace {

class CharMap : public Step {
 public:
  CharMap(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        suspects_(image.section("suspects")),
        strings_(image.section("strings"), kernels),
        keys_(image.section("keys"), strings_.size()) {}

 protected:
  enum Suspect : u8 {
    // The character is a key by itself, begins a protected symbol, or is a space that begins a key.
    kOpens = 1,
    kFollows = 2,  // it comes after the first character of some key
    kSpace = 4,
  };

  const Kernels& kernels_;
  CharFinder suspects_;
  Strings strings_;
  Trie keys_;
};

// If a short grapheme begins with a key, the shortest such key's replacement takes the place of the
// whole grapheme. In any other grapheme, each character is looked up separately.
class ByGrapheme final : public CharMap {
 public:
  ByGrapheme(const Image& image, const Kernels& kernels)
      : CharMap(image, kernels), graphemes_(image.section("graphemes")) {
    for (u8 byte = 0; byte < 0x80; ++byte) {
      const u32 index = keys_.find({&byte, 1});
      if (index == Trie::kNone || strings_[index].size() != 1 || byte == '\r') continue;
      if (strings_[index][0] >= ' ') simple_[byte] = strings_[index][0];
    }
  }

  void apply(Workbench& bench) const override {
    const Window& window = bench.window;
    if (!bench.find(kernels_, suspects_)) return;
    if (!replace_in_place(bench)) return;
    const u8* const text = window.text.data();
    rewrite(bench, [&](size_t begin, size_t end, auto& out) {
      const size_t first_written = out.written().size();
      ReplacedPlaces places;
      const auto replace = [&](size_t start, size_t stop) {
        const u32 index = shortest(window.slice(start, stop));
        if (index == Trie::kNone) return false;
        out.keep(start);
        out.put(strings_[index]);
        out.skip(stop);
        if constexpr (tracks<decltype(out)>) {
          places.place(text, start, stop, strings_[index], out.written().subspan(first_written),
                       out.places());
        }
        // tokenizers loses count of what it removes from the very start.
        if (out.written().empty() && begin < window.origin && stop < end) {
          out.widen_origin(stop + utf8::width(text[stop]));
        }
        return true;
      };
      for (size_t at = begin; (at = bench.candidates.next(at, end)) < end;) {
        const size_t after = at + utf8::width(text[at]);
        size_t start = at, stop = after;
        while (start > begin && stop - start < kShort && graphemes_.joined(text, begin, start)) {
          utf8::read_back(text, start);
        }
        while (stop < end && stop - start < kShort && graphemes_.joined(text, begin, stop)) {
          stop += utf8::width(text[stop]);
        }
        if (stop - start >= kShort || start < out.at() || !replace(start, stop)) replace(at, after);
        at = std::max(after, out.at());
      }
      if constexpr (tracks<decltype(out)>) {
        out.keep(end);
        places.shift(text, begin, end, out.places().subspan(first_written));
      }
    });
  }

 private:
  static constexpr size_t kShort = 6;  // a grapheme is short if it has fewer bytes than this

  // Line ends are by far the commonest keys. Amid ASCII such a key is a grapheme by itself, and its
  // one byte can take its place. Says whether any suspects are left.
  bool replace_in_place(Workbench& bench) const {
    Window& window = bench.window;
    u8* const text = window.text.data();
    u64* const suspects = bench.candidates.words();
    u64 left = 0;
    window.for_each_open_piece([&](size_t begin, size_t end) {
      for (size_t base = begin / 64 * 64; base < end; base += 64) {
        u64 bits =
            suspects[base / 64] & low_bits(end - base) & ~low_bits(std::max(begin, base) - base);
        u64 done = 0;
        for (u64 rest = bits; rest; rest &= rest - 1) {
          const size_t at = base + std::countr_zero(rest);
          const u8 before = at > begin ? text[at - 1] : 0, after = at + 1 < end ? text[at + 1] : 0;
          if ((before | text[at] | after) >= 0x80 || before == '\r' || !simple_[text[at]]) continue;
          text[at] = simple_[text[at]];
          done |= rest & -rest;
        }
        suspects[base / 64] ^= done;
        left |= bits ^ done;
      }
    });
    return left;
  }

  u32 shortest(Bytes text) const {
    Trie::Node node = keys_.root();
    for (size_t at = 0; at < text.size() && keys_.step(node, text[at]); ++at) {
      if (node.value != Trie::kNone) return node.value;
    }
    return Trie::kNone;
  }

  Graphemes graphemes_;
  u8 simple_[0x80]{};  // by ASCII key: the printable byte that it becomes, or 0
};

// At each place the longest protected symbol is kept, or else the longest key is replaced. Spaces
// are tidied on the way.
class ByLongestKey final : public CharMap {
 public:
  ByLongestKey(const Image& image, const Kernels& kernels)
      : CharMap(image, kernels),
        protected_(image.section("protected")),
        space_(Strings::one(image.section("space"), kernels)),
        adds_prefix_(image.scalar<bool>("adds_prefix")),
        adds_suffix_(image.scalar<bool>("adds_suffix")),
        collapses_(image.scalar<bool>("collapses")) {
    check_table(!space_.empty(), "space");
  }

  void apply(Workbench& bench) const override {
    kernels_.find_chars(suspects_, bench.window.text.view(), bench.candidates);
    rewrite(bench, [&](size_t begin, size_t end, auto& out) { write(bench, begin, end, out); });
  }

 private:
  struct Unit {
    size_t size;
    Bytes text;
  };

  void write(const Workbench& bench, size_t begin, size_t end, auto& out) const {
    const Window& window = bench.window;
    const size_t start = out.written().size();
    const bool continued = begin == 0 && window.continued;
    if (adds_prefix_ && !continued) out.put(space_);
    bool drops_spaces = collapses_ && !continued, only_spaces = true;

    while (out.at() < end) {
      const size_t suspect = bench.candidates.next(out.at(), end);
      const u8 traits =
          suspect < end ? suspects_.table[utf8::code_at(window.text.data(), suspect)] : 0;
      size_t plain = suspect;
      if (traits & kFollows && plain > out.at()) utf8::read_back(window.text.data(), plain);
      if (plain > out.at()) drops_spaces = only_spaces = false;
      out.keep(plain);

      if (traits == kSpace) {
        if (!drops_spaces) out.put(space_);
        drops_spaces = collapses_;
        out.skip(suspect + utf8::width(window.text[suspect]));
      }
      while (out.at() <= suspect && suspect < end) {
        auto [size, text] = next_unit(window, out.at(), end);
        only_spaces &= text.size() == 1 && text[0] == ' ';
        while (drops_spaces && !text.empty() && text[0] == ' ') text = text.subspan(1);
        if (!text.empty()) drops_spaces = collapses_ && text.back() == ' ';
        put_escaped(text, out);
        out.skip(out.at() + size);
      }
    }

    while (collapses_ && out.written().size() >= start + space_.size() &&
           same_bytes(out.written().last(space_.size()), space_)) {
      out.retract(space_.size());
    }
    if (adds_suffix_ && !(collapses_ && only_spaces)) out.put_after(space_);
  }

  Unit next_unit(const Window& window, size_t at, size_t end) const {
    const Bytes rest = window.slice(at, end);
    const auto is_whole = [&](Trie::Match match) {
      return match.size && !window.is_within_character(at + match.size);
    };
    if (const Trie::Match symbol = protected_.longest(rest); is_whole(symbol)) {
      return {symbol.size, rest.first(symbol.size)};
    }
    if (const Trie::Match key = keys_.longest(rest); is_whole(key)) {
      return {key.size, strings_[key.value]};
    }
    return {utf8::width(rest[0]), rest.first(utf8::width(rest[0]))};
  }

  void put_escaped(Bytes text, auto& out) const {
    for (auto from = text.begin();; ++from) {
      const auto space = std::find(from, text.end(), ' ');
      out.put({from, space});
      if ((from = space) == text.end()) return;
      out.put(space_);
    }
  }

  Trie protected_;
  Bytes space_;  // what a space is written as
  bool adds_prefix_, adds_suffix_, collapses_;
};

}  // namespace

StepPointer char_map_step(const Image& image, const Kernels& kernels) {
  if (image.scalar<bool>("by_grapheme")) return std::make_unique<ByGrapheme>(image, kernels);
  return std::make_unique<ByLongestKey>(image, kernels);
}

}  // namespace bitmill
