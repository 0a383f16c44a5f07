#include "tokenizer/bpe/pair_table.h"

#include <algorithm>
#include <numeric>

#include "core/bitset.h"

namespace bitmill {

PairTable::Tables PairTable::build(std::span<const u32> lefts, std::span<const u32> rights,
                                   std::span<const u32> merged) {
  const size_t merges = lefts.size(), buckets = merges / 4 + 1;
  const auto hash_of = [](u64 entry) { return mix(entry >> kMergedBits); };

  // Gather each bucket's entries: bucket b has those from starts[b] to starts[b + 1].
  std::vector<u32> starts(buckets + 1);
  for (size_t i = 0; i < merges; ++i) ++starts[scale(mix(pair_of(lefts[i], rights[i])), buckets)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<u64> entries(merges);
  for (size_t i = 0; i < merges; ++i) {
    const u64 entry = pair_of(lefts[i], rights[i]) << kMergedBits | merged[i];
    entries[--starts[scale(hash_of(entry), buckets)]] = entry;
  }

  // Large buckets go first, while the table is still empty.
  std::vector<u32> order(buckets);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](u32 b) { return starts[b + 1] - starts[b]; });

  // The search reads only a bit for each slot, so that it stays in the nearest cache.
  Tables tables{std::vector<u16>(buckets), {}};
  std::vector<u64> taken;
  const auto find_pilot = [&](u32 bucket) {
    const u32 first = starts[bucket], end = starts[bucket + 1];
    for (u32 pilot = 0; pilot < 1 << 16; ++pilot) {
      const auto at = [&](u32 i) { return place(hash_of(entries[i]), pilot, tables.slots.size()); };
      const auto flip = [&](u32 i) { taken[at(i) / 64] ^= u64{1} << at(i) % 64; };
      bool collides = false;
      for (u32 i = first; i < end; ++i) collides |= test_bit(taken.data(), at(i));
      if (collides) continue;

      u32 i = first;  // two of the bucket's own may still collide
      for (; i < end && !test_bit(taken.data(), at(i)); ++i) flip(i);
      if (i == end) {
        while (i-- > first) tables.slots[at(i)] = entries[i];
        tables.pilots[bucket] = static_cast<u16>(pilot);
        return true;
      }
      while (i-- > first) flip(i);
    }
    return false;
  };
  for (size_t size = merges + merges / 4 + 1; size <= 16 * (merges + 1); size *= 2) {
    tables.slots.assign(size, kEmpty);
    taken.assign(size / 64 + 1, 0);
    if (std::ranges::all_of(order, find_pilot)) return tables;
  }
  throw LimitError("the merges collide too often to be hashed");
}

}  // namespace bitmill
