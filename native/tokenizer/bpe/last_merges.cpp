#include "tokenizer/bpe/last_merges.h"

#include <numeric>
#include <utility>

#include "tokenizer/bpe/heap_merger.h"

namespace bitmill {
namespace {

// Pairs of symbols to symbols, by linear probing.
class GrowingPairs {
 public:
  explicit GrowingPairs(size_t capacity) : slots_(std::bit_ceil(2 * capacity + 2)) {}

  u32& at(u32 left, u32 right, bool insert) {
    const u64 hash = (u64{left} << 32 | right) * 0x9E3779B97F4A7C15;
    for (size_t index = hash >> std::countl_zero(slots_.size() - 1);; ++index) {
      Slot& slot = slots_[index & (slots_.size() - 1)];
      if (slot.merged == kNoMerge && insert) slot = {left, right};
      if (slot.merged == kNoMerge || (slot.left == left && slot.right == right)) return slot.merged;
    }
  }

 private:
  struct Slot {
    u32 left = 0, right = 0, merged = kNoMerge;
  };

  std::vector<Slot> slots_;
};

}  // namespace

LastMerges find_last_merges(Entries entries, MergeList list) {
  // Each entry's merges as a chain, the worst first: of repeated merges, that is the one that
  // counts.
  constexpr u32 kEnd = ~u32{0};
  std::vector<u32> worst(entries.size(), kEnd), better(list.results.size());
  for (u32 i = 0; i < list.results.size(); ++i)
    better[i] = std::exchange(worst[list.results[i]], i);

  // Shorter entries go first, so all merges but an entry's last are known when its turn comes.
  std::vector<u32> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](u32 entry) { return entries[entry].size(); });

  const auto as_listed = [&](u32 symbol) {
    return symbol < 256 ? symbol : 256 + list.results[symbol - 256];
  };
  GrowingPairs pairs(entries.size());
  HeapMerger merger;
  LastMerges found;
  for (const u32 entry : order) {
    const auto& parts = merger.merge(entries[entry], [&](u32 left, u32 right) {
      const u32 merged = pairs.at(left, right, false);
      return Merge{merged, merged};
    });
    if (parts.size() != 2) continue;
    const u32 left = parts[0].symbol, right = parts[1].symbol;
    for (u32 i = worst[entry]; i != kEnd; i = better[i]) {
      if (list.lefts.empty() ||
          (list.lefts[i] == as_listed(left) && list.rights[i] == as_listed(right))) {
        pairs.at(left, right, true) = 256 + i;
        found.indices.push_back(i);
        found.lefts.push_back(left);
        found.rights.push_back(right);
        break;
      }
    }
  }
  return found;
}

}  // namespace bitmill
