// Finds added tokens in the text and makes them settled pieces, in one of two matching orders.
#include "tokenizer/steps/step.h"
#include "tokenizer/text/code_table.h"
#include "tokenizer/trie/trie.h"

namespace bitmill {
namespace {

class AddedTokens : public Step {
 public:
  AddedTokens(const Image& image, const Kernels& kernels)
      : flags_(image.array<u8>("flags")),
        ids_(image.indices("ids", Image::kAnySize, flags_.size())),
        tokens_(image.section("tokens"), flags_.size()),
        classes_(image.section("classes")),
        kernels_(kernels),
        openings_(image.data<u8>("openings", 64)),
        all_special_(image.scalar<bool>("all_special")) {}

  bool rewrites() const override { return false; }

  void apply(Workbench& bench) const override {
    if (!bench.finds_added_tokens || (all_special_ && !bench.parse_special_tokens)) return;
    if (!kernels_.find_byte_pairs(bench.window.text.view(), openings_, bench.candidates)) return;
    bench.window.for_each_open_piece([&](size_t begin, size_t end) { search(bench, begin, end); });
  }

 protected:
  enum Flag : u8 { kSpecial = 1, kSingleWord = 2, kStripLeft = 4, kStripRight = 8 };
  enum Class : u8 { kWordCharacter = 1, kWhitespace = 2 };

  virtual void search(Workbench& bench, size_t begin, size_t end) const = 0;

  static bool splits_character(const Window& window, size_t begin, size_t end) {
    return window.is_utf8 && (window.is_within_character(begin) || window.is_within_character(end));
  }

  Bytes flags_;
  Indices ids_;
  Trie tokens_;
  CodeTable classes_;

 private:
  const Kernels& kernels_;
  const u8* openings_;  // the tokens' first bytes and second bytes, as two sets
  bool all_special_;
};

// Takes the longest token at the leftmost position, and then continues from its end.
class LeftmostFirst final : public AddedTokens {
 public:
  using AddedTokens::AddedTokens;

 private:
  void search(Workbench& bench, size_t begin, size_t end) const override {
    Window& window = bench.window;
    const u8* text = window.text.data();
    const auto is_blank = [&](u32 code) { return classes_[code] & kWhitespace; };
    size_t taken = begin;  // the end of the last token, with the whitespace that it stripped
    for (size_t at = begin; (at = bench.candidates.next(at, end)) < end;) {
      const Trie::Match match = tokens_.longest(window.slice(at, end));
      size_t start = at, stop = at + match.size;
      at = std::max(stop, at + 1);  // a match that is refused below still hides those within it
      if (!match.size || splits_character(window, start, stop)) continue;

      const u8 flags = flags_[match.value];
      if (flags & kSpecial && !bench.parse_special_tokens) continue;
      if (flags & kSingleWord &&
          ((start > begin && classes_[utf8::code_before(text, start)] & kWordCharacter) ||
           (stop < end && classes_[utf8::code_at(text, stop)] & kWordCharacter))) {
        continue;
      }
      if (flags & kStripLeft)
        start = utf8::skip_back(text, std::max(start, taken), taken, is_blank);
      if (flags & kStripRight)
        stop = utf8::skip_forward(text, std::max(stop, taken), end, is_blank);
      if (start >= stop) continue;
      // It may begin in whitespace that the last token stripped, and takes that back.
      if (start < taken) {
        if (start <= window.settled.back().begin) continue;
        if (taken < end) window.starts.clear(taken);
        window.settled.back().end = static_cast<u32>(start);
      }
      window.settle(start, stop, ids_[match.value]);
      taken = stop;
    }
  }
};

// Takes the tokens in the table's order, each wherever it overlaps no earlier match. It strips only
// ASCII whitespace.
class InTurn final : public AddedTokens {
 public:
  using AddedTokens::AddedTokens;

  bool takes_any_bytes() const override { return true; }

 private:
  void search(Workbench& bench, size_t begin, size_t end) const override {
    Window& window = bench.window;
    std::vector<Settled> found;  // until they are settled, `id` is the token's place in the table
    for (size_t at = begin; (at = bench.candidates.next(at, end)) < end; ++at) {
      tokens_.prefixes(tokens_.root(), window.slice(at, end), [&](Trie::Match match) {
        if (flags_[match.value] & kSpecial && !bench.parse_special_tokens) return;
        if (splits_character(window, at, at + match.size)) return;
        found.push_back({static_cast<u32>(at), static_cast<u32>(at + match.size), match.value});
      });
    }
    if (found.empty()) return;

    std::ranges::stable_sort(found, {}, &Settled::id);
    BitSet taken;  // counted from `begin`
    taken.reset(end - begin);
    const auto is_blank = [&](size_t at) {
      return at >= begin && at < end && !taken.test(at - begin) && window.text[at] < 0x80 &&
             classes_.ascii()[window.text[at]] & kWhitespace;
    };
    size_t kept = 0;
    for (Settled token : found) {
      if (taken.next(token.begin - begin, token.end - begin) < token.end - begin) continue;
      while (flags_[token.id] & kStripLeft && is_blank(size_t{token.begin} - 1)) --token.begin;
      while (flags_[token.id] & kStripRight && is_blank(token.end)) ++token.end;
      taken.fill(token.begin - begin, token.end - begin, true);
      found[kept++] = token;
    }
    found.resize(kept);
    std::ranges::sort(found, {}, &Settled::begin);
    for (const Settled& token : found) window.settle(token.begin, token.end, ids_[token.id]);
  }
};

}  // namespace

StepPointer added_tokens_step(const Image& image, const Kernels& kernels) {
  if (image.scalar<bool>("in_turn")) return std::make_unique<InTurn>(image, kernels);
  return std::make_unique<LeftmostFirst>(image, kernels);
}

}  // namespace bitmill
