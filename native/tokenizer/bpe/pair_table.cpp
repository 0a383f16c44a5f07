#include "tokenizer/bpe/pair_table.h"

#include <algorithm>
#include <numeric>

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

  Tables tables{std::vector<u16>(buckets), {}};
  const auto find_pilot = [&](u32 bucket) {
    for (u32 pilot = 0; pilot < 1 << 16; ++pilot) {
      const auto slot = [&](u32 i) -> u64& {
        return tables.slots[place(hash_of(entries[i]), pilot, tables.slots.size())];
      };
      u32 i = starts[bucket];
      for (; i < starts[bucket + 1] && slot(i) == kEmpty; ++i) slot(i) = entries[i];
      tables.pilots[bucket] = static_cast<u16>(pilot);
      if (i == starts[bucket + 1]) return true;
      while (i-- > starts[bucket]) slot(i) = kEmpty;
    }
    return false;
  };
  for (size_t size = merges + merges / 4 + 1; size <= 16 * (merges + 1); size *= 2) {
    tables.slots.assign(size, kEmpty);
    if (std::ranges::all_of(order, find_pilot)) return tables;
  }
  throw LimitError("the merges collide too often to be hashed");
}

}  // namespace bitmill
