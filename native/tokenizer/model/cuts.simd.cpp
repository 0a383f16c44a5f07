#include "tokenizer/model/cuts.h"

#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/window.h"

BITMILL_KERNEL_BEGIN

size_t find_cuts(const SafeCuts& shared_table, const Window& window, BitSet& cuts) {
  const SafeCuts table = shared_table;
  const Bytes text = window.text.view();
  cuts.reset(text.size());
  size_t count = 0;
  u64 was_lead = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const simd::Block block(text.data() + at);
    const u64 lead = block.at_least(0xE0) & ~block.at_least(0xF0) & low_bits(text.size() - at);
    u64 found = lead & later(lead, was_lead, 3) & ~window.starts.words()[at / 64];
    was_lead = lead;
    for_each_bit(found, [&](size_t i) { found ^= u64{table.spanned(&text[at + i])} << i; });
    cuts.words()[at / 64] = found;
    count += std::popcount(found);
  }
  if (count == 0) return 0;
  for (const Settled& piece : window.settled) {
    for (size_t at = piece.begin; (at = cuts.next(at, piece.end)) < piece.end; --count)
      cuts.clear(at);
  }
  return count;
}

BITMILL_KERNEL_END
