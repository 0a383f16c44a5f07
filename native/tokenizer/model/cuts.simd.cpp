#include "tokenizer/model/cuts.h"

#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/window.h"

BITMILL_KERNEL_BEGIN
namespace {

// Returns the `places` that no entry spans. `sizes(i)` gives the sizes of the two characters at i.
template <class Sizes>
u64 unspanned(const SafeCuts& table, const u8* text, u64 places, Sizes sizes) {
  u64 spanned = 0;
  for_each_bit(places, [&](size_t i) {
    const auto [left, right] = sizes(i);
    spanned |= u64{table.spanned_whole(text + i, left, right)} << i;
  });
  return places & ~spanned;
}

u64 unspanned_in_part(const SafeCuts& table, const u8* text, u64 places) {
  if (!table.has_partial()) return places;
  for_each_bit(places, [&](size_t i) { places ^= u64{table.spanned_in_part(text + i)} << i; });
  return places;
}

std::pair<size_t, size_t> both_wide(size_t) { return {3, 3}; }

// In this class and the next, `find` returns a block's cuts among the positions in `open`.
class BetweenWideCharacters {
 public:
  u64 find(const SafeCuts& table, const u8* text, u64 open) {
    const simd::Block block(text);
    const u64 lead = block.at_least(0xE0) & ~block.at_least(0xF0);
    const u64 places = lead & later(lead, std::exchange(was_lead_, lead), 3) & open;
    return places ? unspanned_in_part(table, text, unspanned(table, text, places, both_wide)) : 0;
  }

 private:
  u64 was_lead_ = 0;
};

// A space here is U+0020 or the metaspace. No cut is sought within letters of an alphabet, within
// spaces and newlines, or between a space and its word: there are few, and they would only make
// more words.
class AroundWords {
 public:
  u64 find(const SafeCuts& table, const u8* text, u64 open) {
    const simd::Block block(text);
    const u64 lead = block.at_least(0xC0), from_three = block.at_least(0xE0);
    const Masks was =
        std::exchange(now_, {.ascii = ~block.has_bit(7),
                             .letter = block.in_set(table.letters),
                             .space = block.equals(' '),
                             .newline = block.equals('\n'),
                             .metaspace = block.equals(0xE2) & simd::Block(text + 1).equals(0x96) &
                                          simd::Block(text + 2).equals(0x81),
                             .holds_space = block.in_set(table.before_space),
                             .two = lead & ~from_three,
                             .three = from_three & ~block.at_least(0xF0),
                             .four = block.at_least(0xF0)});
    const Masks& now = now_;
    const u64 after_two = later(now.two, was.two, 2), after_three = later(now.three, was.three, 3);
    const u64 after_four = later(now.four, was.four, 4);
    const u64 spaces = now.space | now.metaspace, letters = now.letter | now.two;
    const u64 after_space = later(now.space, was.space) | later(now.metaspace, was.metaspace, 3);
    const u64 after_letter = later(now.letter, was.letter) | after_two;
    const u64 after_blank = after_space | later(now.newline, was.newline);
    open &= (now.ascii | lead) & ~(letters & (after_letter | after_space)) &
            ~((spaces | now.newline) & after_blank);

    // Most places are of a few kinds, which need less work than the rest.
    const u64 plain = open & spaces & ~later(now.holds_space, was.holds_space);
    const u64 narrow = open & ~plain & now.ascii & later(now.ascii, was.ascii);
    const u64 wide = open & ~plain & now.three & after_three;
    u64 found = unspanned(table, text, wide, both_wide);
    found |= unspanned(table, text, open ^ plain ^ narrow ^ wide, [&](size_t i) {
      const size_t odd = (after_two | after_four) >> i & 1,
                   long_ = (after_three | after_four) >> i & 1;
      return std::pair(1 + odd + 2 * long_, utf8::width(text[i]));
    });
    found = unspanned_in_part(table, text, found);
    if (table.known) {
      for_each_bit(found,
                   [&](size_t i) { found ^= u64{!(*table.known)[utf8::code_at(text, i)]} << i; });
    }
    for_each_bit(narrow, [&](size_t i) { found |= u64{table.cuts_ascii(text + i)} << i; });
    return found | plain;
  }

 private:
  // Only the first byte of a multi-byte character has its bit set.
  struct Masks {
    u64 ascii, letter, space, newline, metaspace, holds_space, two, three, four;
  };

  Masks now_{};
};

template <class Finder>
[[gnu::flatten]] size_t set_cuts(const SafeCuts table, const Window& window, BitSet& cuts) {
  const Bytes text = window.text.view();
  const u64* const starts = window.starts.words();
  u64* const words = cuts.words();
  Finder finder;
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const u64 open = ~starts[at / 64] & low_bits(text.size() - at);
    count += std::popcount(words[at / 64] = finder.find(table, &text[at], open));
  }
  return count;
}

}  // namespace

size_t find_cuts(const SafeCuts& table, const Window& window, BitSet& cuts) {
  const bool everywhere = table.scope == SafeCuts::Scope::kEverywhere;
  if (!everywhere && window.is_ascii) return 0;
  cuts.reset(window.text.size());
  size_t count = everywhere ? set_cuts<AroundWords>(table, window, cuts)
                            : set_cuts<BetweenWideCharacters>(table, window, cuts);
  if (count == 0) return 0;
  for (const Settled& piece : window.settled) {
    for (size_t at = piece.begin; (at = cuts.next(at, piece.end)) < piece.end; --count)
      cuts.clear(at);
  }
  return count;
}

BITMILL_KERNEL_END
