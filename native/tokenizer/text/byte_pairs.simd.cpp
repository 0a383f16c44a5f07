// The filter that lets a step skip text in which it has nothing to do.
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"

BITMILL_KERNEL_BEGIN

bool find_byte_pairs(Bytes text, const u8* sets, BitSet& found) {
  found.reset(text.size());
  u64* const words = found.words();
  u64 any = 0;
  for (size_t at = 0; at < text.size(); at += 64) {
    const u64 pairs = simd::Block(text.data() + at).in_set(sets) &
                      simd::Block(text.data() + at + 1).in_set(sets + 32) &
                      low_bits(text.size() - at);
    words[at / 64] = pairs;
    any |= pairs;
  }
  return any != 0;
}

BITMILL_KERNEL_END
