// The passes over a whole window, with which steps skip the text that they have nothing to do with.
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/text/char_finder.h"
#include "tokenizer/window.h"

BITMILL_KERNEL_BEGIN

bool find_byte_pairs(Bytes text, const u8* sets, BitSet& found) {
  found.reset(text.size());
  u64* const words = found.words();
  u64 any = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const u64 firsts = simd::Block(text.data() + at).in_set(sets) & low_bits(text.size() - at);
    if (!firsts) continue;
    const u64 pairs = firsts & simd::Block(text.data() + at + 1).in_set(sets + 32);
    words[at / 64] = pairs;
    any |= pairs;
  }
  return any != 0;
}

bool find_chars(const CharFinder& finder, Bytes text, BitSet& found) {
  const CodeTable table = finder.table;
  const u8* const first_bytes = finder.first_bytes;
  found.reset(text.size());
  u64* const words = found.words();
  u64 any = 0, was_two = 0, was_three = 0, was_four = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const u8* const from = text.data() + at;
    const simd::Block block(from);
    const u64 possible = block.in_set(first_bytes) & low_bits(text.size() - at);
    if (!(possible | was_two)) continue;
    // The characters found so far that are at least two, three and four bytes wide.
    u64 two = 0, three = 0, four = 0;
    if (const u64 leads = possible & block.at_least(0xC0)) {
      const u64 from_three = block.at_least(0xE0), from_four = block.at_least(0xF0);
      for_each_bit(leads & ~from_three,
                   [&](size_t i) { two |= u64{table.at(from[i] & 0x1F, from[i + 1]) != 0} << i; });
      for_each_bit(leads & from_three & ~from_four, [&](size_t i) {
        three |= u64{table.at((from[i] & 0x0F) << 6 | (from[i + 1] & 0x3F), from[i + 2]) != 0} << i;
      });
      for_each_bit(leads & from_four,
                   [&](size_t i) { four |= u64{table[utf8::code_at(from, i)] != 0} << i; });
      three |= four;
      two |= three;
    }
    words[at / 64] = (possible & ~block.has_bit(7)) | two | later(two, was_two) |
                     later(three, was_three, 2) | later(four, was_four, 3);
    any |= words[at / 64];
    was_two = two, was_three = three, was_four = four;
  }
  return any != 0;
}

void translate_ascii(std::span<u8> text, const u8* table, const u8* changed) {
  u8* const end = text.data() + text.size();
  const simd::Block beyond(end);
  for (u8* at = text.data(); at < end; at += 64) {
    simd::Block block(at);
    if (!block.in_set(changed)) continue;
    block.translate(table);
    block.store(at);
  }
  beyond.store(end);
}

void split_at_chars(const u8* joins, const BitSet& matches, Window& window) {
  const auto parts = [&](int before, int here) { return joins[2 * before + here] ? 0 : ~u64{0}; };
  const u64 entering = parts(0, 1), leaving = parts(1, 0), between = parts(1, 1);
  const Bytes text = window.text.view();
  const u64* const matched = matches.words();
  u64* const starts = window.starts.words();
  u64 was = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const u64 here = matched[at / 64], before = later(here, was);
    if (!(here | was)) continue;
    const simd::Block block(text.data() + at);
    const u64 firsts = (~block.has_bit(7) | block.at_least(0xC0)) & low_bits(text.size() - at);
    starts[at / 64] |=
        firsts & ((~before & here & entering) | (before & ((here & between) | (~here & leaving))));
    was = here;
  }
}

BITMILL_KERNEL_END
