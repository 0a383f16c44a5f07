#include "core/bitset.h"
#include "tokenizer/kernels.h"
#include "tokenizer/model/copy_ids.h"
#include "tokenizer/window.h"

BITMILL_KERNEL_BEGIN

bool separate_texts(std::span<const u32> joined, std::span<const u32> prefix,
                    std::span<const u32> suffix, Buffer<u32>& ids, std::span<i64> ends) {
  const u32* const start = ids.room(joined.size() + ends.size() * (prefix.size() + suffix.size()));
  u32* to = ids.data() + ids.size();
  size_t begin = 0, done = 0;
  for (size_t at = 0; at < joined.size(); at += 32) {
    u64 boundaries = 0;
    for (size_t i = 0; i < 32; i += simd::kLanes) {
      boundaries |= simd::zero_lanes(load_lanes(joined.data() + at + i) ^ kNoId) << i;
    }
    boundaries &= low_bits(joined.size() - at);
    if (done + std::popcount(boundaries) > ends.size()) return false;
    for_each_bit(boundaries, [&](size_t i) {
      for (const u32 id : prefix) *to++ = id;
      to = copy_ids<32>(joined.data() + begin, at + i - begin, to);
      for (const u32 id : suffix) *to++ = id;
      ends[done++] = to - ids.data();
      begin = at + i + 1;
    });
  }
  if (done < ends.size()) return false;
  ids.advance(to - start);
  return true;
}

BITMILL_KERNEL_END
