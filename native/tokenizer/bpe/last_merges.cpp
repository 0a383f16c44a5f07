#include "tokenizer/bpe/last_merges.h"

#include <numeric>
#include <utility>

#include "tokenizer/bpe/heap_merger.h"

namespace bitmill {
namespace {

// The two sides of a merge. Each is a byte, or 256 plus the index of an entry.
struct Parts {
  u32 left, right;

  bool operator==(const Parts&) const = default;
};

// What is known so far of a byte or an entry.
struct Node {
  u32 symbol = kNoMerge;  // a byte, or 256 plus the index of the merge that makes the entry
  Parts parts{};          // of that merge
  // The best-ranked merges that have this node as their left part, and as their right part.
  u32 first_as_left = kNoMerge, first_as_right = kNoMerge;
  bool orderly = false;  // the merges that make it go in the order of their ranks
};

class Finder {
 public:
  Finder(Entries entries, MergeList list)
      : entries_(entries),
        list_(list),
        worst_(entries.size(), kEnd),
        better_(list.results.size()),
        nodes_(256 + entries.size()),
        slots_(std::bit_ceil(2 * entries.size() + 2)) {
    for (u32 i = 0; i < list.results.size(); ++i) {
      better_[i] = std::exchange(worst_[list.results[i]], i);
    }
    for (u32 byte = 0; byte < 256; ++byte) nodes_[byte] = {.symbol = byte, .orderly = true};
  }

  // Shorter entries go first, so that all merges but an entry's last are known in its turn.
  LastMerges run() && {
    std::vector<u32> order(entries_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](u32 entry) { return entries_[entry].size(); });

    constexpr size_t kAhead = 8;
    for (size_t at = 0; at < order.size(); ++at) {
      if (at + kAhead < order.size() && !list_.lefts.empty()) {
        const u32 later = order[at + kAhead];
        prefetch(&nodes_[256 + later]);
        prefetch(entries_[later].data());
        for (u32 i = worst_[later]; i != kEnd; i = better_[i]) {
          prefetch(&nodes_[list_.lefts[i]]);
          prefetch(&nodes_[list_.rights[i]]);
          prefetch(&slots_[home(listed(i))]);
        }
      }
      add(order[at]);
    }
    return std::move(found_);
  }

 private:
  static constexpr u32 kEnd = ~u32{0};

  Parts listed(u32 i) const { return {list_.lefts[i], list_.rights[i]}; }

  void add(u32 entry) {
    if (list_.lefts.empty()) return add_by_merging(entry);
    for (u32 i = worst_[entry]; i != kEnd; i = better_[i]) {
      const Parts parts = listed(i);
      const Node &left = nodes_[parts.left], &right = nodes_[parts.right];
      if (left.symbol == kNoMerge || right.symbol == kNoMerge) continue;
      if (!left.orderly || !right.orderly) return add_by_merging(entry);
      if (stay_apart(parts) && spell(parts, entry)) return keep(i, parts);
    }
  }

  void add_by_merging(u32 entry) {
    const auto& tokens = merger_.merge(entries_[entry], [&](u32 left, u32 right) {
      return merge_before({left, right}, kNoMerge);
    });
    if (tokens.size() != 2) return;
    const Parts parts{tokens[0].symbol, tokens[1].symbol};
    for (u32 i = worst_[entry]; i != kEnd; i = better_[i]) {
      if (list_.lefts.empty() || listed(i) == parts) return keep(i, parts);
    }
  }

  // Whether the bytes of two orderly parts merge into just those. It undoes the merges next to
  // their joint, the latest first, and looks for a pair across it that would have gone earlier.
  bool stay_apart(Parts joint) {
    for (u32 limit = kNoMerge; merge_before(joint, limit).rank == kNoMerge;) {
      const Node &left = nodes_[joint.left], &right = nodes_[joint.right];
      if (std::max(joint.left, joint.right) < 256) return true;
      if (left.symbol > right.symbol) {
        limit = left.symbol, joint.left = left.parts.right;
      } else {  // of equal merges, the leftmost goes first
        limit = right.symbol + 1, joint.right = right.parts.left;
      }
    }
    return false;
  }

  bool spell(Parts parts, u32 entry) const {
    const u8 bytes[]{static_cast<u8>(parts.left), static_cast<u8>(parts.right)};
    const Bytes left = parts.left < 256 ? Bytes(bytes, 1) : entries_[parts.left - 256];
    const Bytes right = parts.right < 256 ? Bytes(bytes + 1, 1) : entries_[parts.right - 256];
    const Bytes whole = entries_[entry];
    return whole.size() == left.size() + right.size() &&
           same_bytes(whole.first(left.size()), left) &&
           same_bytes(whole.last(right.size()), right);
  }

  void keep(u32 i, Parts parts) {
    const u32 symbol = 256 + i, whole = 256 + list_.results[i];
    Node &left = nodes_[parts.left], &right = nodes_[parts.right];
    const bool orderly =
        left.orderly && right.orderly && symbol > std::max(left.symbol, right.symbol);
    slot(parts) = tag_of(parts) | whole;
    nodes_[whole] = {.symbol = symbol, .parts = parts, .orderly = orderly};
    left.first_as_left = std::min(left.first_as_left, symbol);
    right.first_as_right = std::min(right.first_as_right, symbol);
    found_.indices.push_back(i);
    found_.lefts.push_back(left.symbol);
    found_.rights.push_back(right.symbol);
  }

  // The pair's merge, if its rank is below `limit`.
  Merge merge_before(Parts parts, u32 limit) {
    const u32 best = std::max(nodes_[parts.left].first_as_left, nodes_[parts.right].first_as_right);
    const u32 whole = best < limit ? slot(parts) & kNoMerge : 0;
    return {whole && nodes_[whole].symbol < limit ? nodes_[whole].symbol : kNoMerge, whole};
  }

  static u64 hash_of(Parts parts) {
    return (u64{parts.left} << 32 | parts.right) * 0x9E3779B97F4A7C15;
  }
  static u32 tag_of(Parts parts) { return static_cast<u32>(hash_of(parts) >> 32) << 26; }
  size_t home(Parts parts) const { return hash_of(parts) >> std::countl_zero(slots_.size() - 1); }

  // The pair's slot, or the free one that it would take.
  u32& slot(Parts parts) {
    for (size_t at = home(parts);; ++at) {
      u32& slot = slots_[at & (slots_.size() - 1)];
      const u32 whole = slot ^ tag_of(parts);
      if (!slot || (whole <= kNoMerge && nodes_[whole].parts == parts)) return slot;
    }
  }

  Entries entries_;
  MergeList list_;
  // Each entry's merges as a linked list, the worst first, since the last copy of a repeated merge
  // is the one that counts.
  std::vector<u32> worst_, better_;
  std::vector<Node> nodes_;
  std::vector<u32> slots_;  // a linearly probed hash table: 0, or a pair's tag << 26 | its node
  HeapMerger merger_;
  LastMerges found_;
};

}  // namespace

LastMerges find_last_merges(Entries entries, MergeList list) { return Finder(entries, list).run(); }

}  // namespace bitmill
