#include "tokenizer/model/cuts.h"

#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/window.h"

BITMILL_KERNEL_BEGIN
namespace {

// Each of these gives a block's cuts, among the positions in `open`.
class BetweenWideCharacters {
 public:
  u64 find(const SafeCuts& table, const u8* text, u64 open) {
    const simd::Block block(text);
    const u64 lead = block.at_least(0xE0) & ~block.at_least(0xF0);
    u64 found = lead & later(lead, std::exchange(was_lead_, lead), 3) & open;
    for_each_bit(found, [&](size_t i) { found ^= u64{table.spanned(text + i, 3, 3)} << i; });
    return found;
  }

 private:
  u64 was_lead_ = 0;
};

// A cut between letters of an alphabet is rare, and would only make more words of one.
class AroundWords {
 public:
  u64 find(const SafeCuts& table, const u8* text, u64 open) {
    const simd::Block block(text);
    const u64 lead = block.at_least(0xC0), from_three = block.at_least(0xE0);
    const Masks now{block.in_set(table.letters) | block.equals(' '), lead & ~from_three, from_three,
                    block.at_least(0xF0), block.equals(0x96)};
    const u64 firsts = ~block.has_bit(7) | lead;
    const u64 letters = (now.ascii & ~block.equals(' ')) | now.two;
    const u64 after_two = later(now.two, was_.two, 2), after_four = later(now.four, was_.four, 4);
    const u64 after_three = later(now.from_three & ~now.four, was_.from_three & ~was_.four, 3);
    // The metaspace counts as a space. Its middle byte tells it well enough.
    const u64 after_metaspace = later(now.metaspace, was_.metaspace, 2);
    u64 found =
        firsts & open & ~(letters & (later(now.ascii, was_.ascii) | after_two | after_metaspace));
    was_ = now;

    const u64 odd = after_two | after_four, wide = after_three | after_four;
    for_each_bit(found, [&](size_t i) {
      const size_t left_size = 1 + (odd >> i & 1) + 2 * (wide >> i & 1);
      found ^= u64{table.spanned(text + i, left_size, utf8::width(text[i]))} << i;
    });
    if (table.known) {
      for_each_bit(found,
                   [&](size_t i) { found ^= u64{!(*table.known)[utf8::code_at(text, i)]} << i; });
    }
    return found;
  }

 private:
  struct Masks {
    u64 ascii = 0, two = 0, from_three = 0, four = 0, metaspace = 0;
  };

  Masks was_;
};

template <class Finder>
size_t mark_cuts(const SafeCuts table, const Window& window, BitSet& cuts) {
  const Bytes text = window.text.view();
  Finder finder;
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const u64 open = ~window.starts.words()[at / 64] & low_bits(text.size() - at);
    count += std::popcount(cuts.words()[at / 64] = finder.find(table, &text[at], open));
  }
  return count;
}

}  // namespace

size_t find_cuts(const SafeCuts& table, const Window& window, BitSet& cuts) {
  cuts.reset(window.text.size());
  size_t count = table.scope == SafeCuts::Scope::kEverywhere
                     ? mark_cuts<AroundWords>(table, window, cuts)
                     : mark_cuts<BetweenWideCharacters>(table, window, cuts);
  if (count == 0) return 0;
  for (const Settled& piece : window.settled) {
    for (size_t at = piece.begin; (at = cuts.next(at, piece.end)) < piece.end; --count)
      cuts.clear(at);
  }
  return count;
}

BITMILL_KERNEL_END
