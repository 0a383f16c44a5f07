#include <bitset>
#include <numeric>

#include "core/bitset.h"
#include "tokenizer/trie/trie.h"

namespace bitmill {
namespace {

// Hands out rows in blocks of 256, within which XOR with a byte stays.
class Rows {
 public:
  Trie::Columns columns;

  Rows() {
    add_block();
    blocks_[0].take(0);
    blocks_[0].bases.set(0);
  }

  // A base at which each of `labels` has a free row. The rows are then taken.
  u32 place(Bytes labels) {
    // Only the last few blocks are searched, which bounds the time and keeps a key's rows close.
    constexpr size_t kOpenBlocks = 6;
    for (size_t index = blocks_.size() - std::min(blocks_.size(), kOpenBlocks);; ++index) {
      if (index == blocks_.size()) add_block();
      Block& block = blocks_[index];
      if (block.free_count < labels.size()) continue;
      for (size_t word = 0; word < 4; ++word) {
        for (u64 free = block.free[word]; free; free &= free - 1) {
          const size_t base = (64 * word + std::countr_zero(free)) ^ labels[0];
          const auto fits = [&](u8 label) { return test_bit(block.free, base ^ label); };
          if (block.bases[base] || !std::ranges::all_of(labels, fits)) continue;
          block.bases.set(base);
          for (const u8 label : labels) {
            block.take(base ^ label);
            columns.labels[256 * index + (base ^ label)] = label;
          }
          return static_cast<u32>(256 * index + base);
        }
      }
    }
  }

 private:
  struct Block {
    u64 free[4]{~u64{0}, ~u64{0}, ~u64{0}, ~u64{0}};
    size_t free_count = 256;
    std::bitset<256> bases;

    void take(size_t row) {
      free[row / 64] ^= u64{1} << row % 64;
      --free_count;
    }
  };

  // A free row has neither children nor a value, so to step into it by chance is harmless. The
  // root's label is 0, and only the base 0 could reach it by that.
  void add_block() {
    blocks_.emplace_back();
    columns.labels.resize(256 * blocks_.size());
    columns.bases.resize(256 * blocks_.size());
    columns.values.resize(256 * blocks_.size());
  }

  std::vector<Block> blocks_;
};

}  // namespace

std::optional<Trie::Columns> Trie::build(Entries keys, std::span<const u32> chosen,
                                         std::span<const u32> values, size_t max_rows) {
  // The keys that pass through a node are a range of `order`. The low half of an item is its place
  // in `chosen`, and the high half what it is being sorted by: its next byte plus 1, or 0 at its
  // end.
  std::vector<u64> order(chosen.size());
  std::iota(order.begin(), order.end(), 0);
  struct Visit {
    u32 row, depth;
    std::span<u64> items;
  };
  std::vector<Visit> pending{{0, 0, order}};
  std::vector<u8> labels;
  Rows rows;

  while (!pending.empty()) {
    auto [row, depth, items] = pending.back();
    pending.pop_back();
    for (u64& item : items) {
      const u32 index = static_cast<u32>(item);
      const Bytes key = keys[chosen[index]];
      item = u64{depth < key.size() ? key[depth] + 1u : 0} << 32 | index;
    }
    std::ranges::sort(items);
    for (; !items.empty() && items[0] >> 32 == 0; items = items.subspan(1)) {
      if (depth) rows.columns.values[row] = values[items[0]] + 1;
    }
    if (items.empty()) continue;

    labels.clear();
    for (size_t end = items.size(), at = end; at-- > 0;) {
      if (at && items[at - 1] >> 32 == items[at] >> 32) continue;
      labels.push_back(static_cast<u8>((items[at] >> 32) - 1));
      pending.push_back({labels.back(), depth + 1, items.subspan(at, end - at)});
      end = at;
    }
    const u32 base = rows.place(labels);
    rows.columns.bases[row] = base;
    for (Visit& child : std::span(pending).last(labels.size())) child.row ^= base;
    if (rows.columns.bases.size() > max_rows) return std::nullopt;
  }
  return std::move(rows.columns);
}

}  // namespace bitmill
