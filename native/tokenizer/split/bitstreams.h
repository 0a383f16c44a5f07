// The mask operations in which the split grammars are written.
//
// A mask has a bit for each of 64 bytes, the first byte's lowest. Every byte of a character has the
// character's class, so "the character before is a letter" is one shift. What a rule needs from
// the block before is always that block's value of some mask, here called `was`.
#pragma once

#include "core/bitset.h"
#include "core/simd/simd.h"
#include "tokenizer/split/grammar_classes.h"

BITMILL_KERNEL_BEGIN

// Gives each byte of `text` the class of its character.
inline void classify(Bytes text, const GrammarClasses& grammar, u8* classes) {
  const CodeTable table = grammar.table;
  u64 any_wide = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    simd::Block block(text.data() + at);
    any_wide |= block.has_bit(7) & low_bits(text.size() - at);
    block.translate(table.ascii(), grammar.common_class);
    block.store(classes + at);
  }
  if (!any_wide) return;

  for (size_t at = 0; at < text.size(); at += 64) {
    const u8* const from = text.data() + at;
    u8* const to = classes + at;
    const simd::Block block(from);
    u64 leads = block.at_least(0xC0) & low_bits(text.size() - at);
    if (!leads) continue;
    leads &= ~block.in_set(grammar.common_leads);
    const u64 from_three = block.at_least(0xE0), four = block.at_least(0xF0);
    // Most alphabets fit in two neighbouring rows of the table, which vectors can look up at once.
    if (const u64 two = leads & ~from_three; std::popcount(two) > 8) {
      const u8 lead = from[std::countr_zero(two)] & 0xFE;
      simd::Block found(to);
      found.translate_pairs(from, lead, table.row(lead & 0x1F), table.row((lead & 0x1F) + 1));
      found.store(to);
      leads &= ~(block.equals(lead) | block.equals(lead + 1)) | u64{1} << 63;  // that one runs over
    }
    for_each_bit(leads & ~from_three, [&](size_t i) {
      store<u16>(to + i, table.at(from[i] & 0x1F, from[i + 1]) * 0x0101);
    });
    for_each_bit(leads & from_three & ~four, [&](size_t i) {
      const u8 found = table.at((from[i] & 0x0F) << 6 | (from[i + 1] & 0x3F), from[i + 2]);
      to[i] = to[i + 1] = to[i + 2] = found;
    });
    for_each_bit(leads & four, [&](size_t i) {
      const u32 row = (from[i] & 0x07) << 12 | (from[i + 1] & 0x3F) << 6 | (from[i + 2] & 0x3F);
      store<u32>(to + i, table.at(row, from[i + 3]) * 0x01010101u);
    });
  }
}

// One block of text as masks, all clear past the end. compiler/grammars.py fills the class byte:
//
//   bit 7        6         5        4       3                 2              1      0
//   whitespace   newline   letter   digit   upper or symbol   lower or cjk   mark   outside
struct Chars {
  static constexpr u8 kOutside = 1;  // the class of a boundary between texts, which is like the end

  const u8* bytes = nullptr;
  size_t size = 0;  // to the end of the text, not of the block
  u64 inside = 0, continuation = 0;
  u64 space = 0, newline = 0, apostrophe = 0, slash = 0, ascii = 0;
  u64 whitespace = 0, letter = 0, digit = 0;
  u64 upper = 0, lower = 0, mark = 0;  // o200k
  u64 symbol = 0, cjk = 0;             // DeepSeek

  Chars() {}

  [[gnu::always_inline]] Chars(Bytes text, const u8* classes, size_t at) {
    if (at >= text.size()) return;
    bytes = text.data() + at;
    size = text.size() - at;
    const simd::Block raw(bytes), flags(classes + at);
    inside = low_bits(size) & ~flags.has_bit(0);
    ascii = inside & ~raw.has_bit(7);
    continuation = inside & ~ascii & ~raw.at_least(0xC0);
    space = inside & raw.equals(' ');
    apostrophe = inside & raw.equals('\'');
    slash = inside & raw.equals('/');
    whitespace = inside & flags.has_bit(7);
    newline = inside & flags.has_bit(6);
    letter = inside & flags.has_bit(5);
    digit = inside & flags.has_bit(4);
    upper = symbol = inside & flags.has_bit(3);
    lower = cjk = inside & flags.has_bit(2);
    mark = inside & flags.has_bit(1);
  }

  Chars narrow() const {
    Chars copy = *this;
    copy.continuation = 0;
    return copy;
  }

  u64 blank() const { return whitespace & ~newline; }
  u64 solid() const { return inside & ~whitespace; }
  u64 other() const { return inside & ~(whitespace | letter | digit); }
};

// Where the byte before is in `mask`.
inline u64 after(u64 mask, u64 was) { return later(mask, was); }

// Where a run of `mask` begins.
inline u64 run_starts(u64 mask, u64 was) { return mask & ~after(mask, was); }

// Sets the bits from each seed to the end of its run. Adding a seed to a run carries through the
// rest of it. `was` is the result for the block before.
inline u64 fill(u64 seeds, u64 runs, u64 was) {
  seeds = (seeds | was >> 63) & runs;
  return (((runs + seeds) ^ runs) | seeds) & runs;
}

// All bytes of the characters that begin at `firsts`. `was` is the result for the block before.
inline u64 spread(u64 firsts, const Chars& c, u64 was) {
  return firsts | fill(firsts << 1, c.continuation, was);
}

// The characters that are followed by one in `mask`; `coming` is that mask in the next block.
inline u64 before(u64 mask, u64 coming, const Chars& c, const Chars& next) {
  mask &= ~c.continuation;
  coming &= ~next.continuation;
  u64 found = earlier(mask, coming, 4);
  for (int width = 3; width > 0; --width) {
    found =
        earlier(mask, coming, width) | (earlier(c.continuation, next.continuation, width) & found);
  }
  return found & ~c.continuation;
}

// What a grammar decides for a block. Whether a piece starts somewhere can depend on text far
// ahead. A grammar then sets the start anyway, and a later bit of `retracted` clears the nearest
// start before that bit.
struct Verdict {
  u64 starts;
  u64 retracted = 0;
};

BITMILL_KERNEL_END
