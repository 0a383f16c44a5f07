// Settles added tokens: the longest at the leftmost place, and then on from its end.
#include "tokenizer/steps/step.h"
#include "tokenizer/text/code_table.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {
namespace {

class AddedTokens final : public Step {
 public:
  AddedTokens(const Image& image, const Kernels& kernels)
      : kernels_(kernels),
        openings_(image.data<u8>("openings")),
        children_(image.data<u32>("children")),
        labels_(image.data<u8>("labels")),
        ids_(image.data<u32>("ids")),
        flags_(image.data<u8>("flags")),
        all_special_(image.scalar<bool>("all_special")),
        classes_(image.section("classes")) {}

  void apply(Workbench& bench) const override {
    if (all_special_ && !bench.parse_special_tokens) return;
    if (!kernels_.find_byte_pairs(bench.window.text.view(), openings_, bench.candidates)) return;
    bench.window.for_each_open_piece([&](size_t begin, size_t end) { search(bench, begin, end); });
  }

 private:
  enum Flag : u8 { kSpecial = 1, kSingleWord = 2, kStripLeft = 4, kStripRight = 8 };
  enum Class : u8 { kWordCharacter = 1, kWhitespace = 2 };

  struct Match {
    u32 node;  // 0, the root, if nothing matched
    size_t end;
  };

  Match longest(const u8* text, size_t at, size_t end) const {
    Match match{0, at};
    for (u32 node = 0; at < end;) {
      const u8 *first = labels_ + children_[node], *last = labels_ + children_[node + 1];
      const u8* child = std::lower_bound(first, last, text[at]);
      if (child == last || *child != text[at++]) break;
      node = static_cast<u32>(child - labels_);
      if (ids_[node] != kNoId) match = {node, at};
    }
    return match;
  }

  void search(Workbench& bench, size_t begin, size_t end) const {
    Window& window = bench.window;
    const u8* text = window.text.data();
    size_t taken = begin;  // the end of the last token, with the whitespace that it stripped
    for (size_t at = begin; (at = bench.candidates.next(at, end)) < end;) {
      const Match match = longest(text, at, end);
      size_t start = at, stop = match.end;
      at = std::max(stop, at + 1);  // a match that is refused below still hides those within it
      if (!match.node) continue;

      const u8 flags = flags_[match.node];
      if (flags & kSpecial && !bench.parse_special_tokens) continue;
      if (flags & kSingleWord &&
          ((start > begin && classes_[utf8::code_before(text, start)] & kWordCharacter) ||
           (stop < end && classes_[utf8::code_at(text, stop)] & kWordCharacter))) {
        continue;
      }
      if (flags & kStripLeft) start = whitespace_before(text, std::max(start, taken), taken);
      if (flags & kStripRight) stop = whitespace_after(text, std::max(stop, taken), end);
      if (start >= stop) continue;
      if (start <
          taken) {  // it begins in whitespace that the last token stripped, and takes it back
        if (taken < end) window.starts.clear(taken);
        window.settled.back().end = static_cast<u32>(start);
      }
      window.settle(start, stop, ids_[match.node]);
      taken = stop;
    }
  }

  size_t whitespace_before(const u8* text, size_t at, size_t limit) const {
    for (size_t next = at; at > limit && classes_[utf8::read_back(text, next)] & kWhitespace;) {
      at = next;
    }
    return at;
  }

  size_t whitespace_after(const u8* text, size_t at, size_t limit) const {
    for (size_t next = at; at < limit && classes_[utf8::read(text, next)] & kWhitespace;) at = next;
    return at;
  }

  const Kernels& kernels_;
  const u8* openings_;  // the tokens' first bytes and second bytes, as two sets
  // A trie, numbered level by level: node n has the children from children_[n] to children_[n + 1].
  const u32* children_;
  const u8* labels_;
  const u32* ids_;
  const u8* flags_;
  bool all_special_;
  CodeTable classes_;
};

}  // namespace

StepPointer added_tokens_step(const Image& image, const Kernels& kernels) {
  return std::make_unique<AddedTokens>(image, kernels);
}

}  // namespace bitmill
