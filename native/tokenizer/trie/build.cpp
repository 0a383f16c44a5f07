#include <numeric>

#include "tokenizer/trie/trie.h"

namespace bitmill {
namespace {

// Returns one 64-bit word of a 256-bit set, after each member has been XORed with `label`.
u64 seen_from(const u64 (&set)[4], size_t word, u8 label) {
  constexpr u64 kLowHalves[]{0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F,
                             0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF};
  u64 bits = set[word ^ label / 64];
  for (int level = 0; level < 6; ++level) {
    const int distance = label & 1 << level;
    bits = (bits & kLowHalves[level]) << distance | (bits & ~kLowHalves[level]) >> distance;
  }
  return bits;
}

// Allocates rows in blocks of 256, so that a row's number XOR a byte stays in the same block.
class Rows {
 public:
  Trie::Columns columns;

  Rows() {
    add_block();
    blocks_[0].take(0);
    blocks_[0].bases[0] = 1;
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
        // The rows that the first label could take.
        u64 rows = block.free[word];
        if (rows) rows &= ~seen_from(block.bases, word, labels[0]);
        for (size_t i = 1; rows && i < labels.size(); ++i) {
          rows &= seen_from(block.free, word, labels[0] ^ labels[i]);
        }
        if (!rows) continue;
        const size_t base = (64 * word + std::countr_zero(rows)) ^ labels[0];
        block.bases[base / 64] |= u64{1} << base % 64;
        for (const u8 label : labels) {
          block.take(base ^ label);
          columns.labels[256 * index + (base ^ label)] = label;
        }
        return static_cast<u32>(256 * index + base);
      }
    }
  }

 private:
  struct Block {
    u64 free[4]{~u64{0}, ~u64{0}, ~u64{0}, ~u64{0}};
    size_t free_count = 256;
    u64 bases[4]{};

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

// A key that is being inserted.
struct Item {
  u32 at, end;  // what is left of it, in the keys' data
  u32 value;
  u32 next;  // the byte that was last read of it plus 1, or 0 if it had ended
};

// Sorts stably by `next`.
void sort_items(std::span<Item> items, std::vector<Item>& scratch) {
  if (items.size() < 32) {
    for (size_t i = 1; i < items.size(); ++i) {
      const Item item = items[i];
      size_t to = i;
      for (; to && items[to - 1].next > item.next; --to) items[to] = items[to - 1];
      items[to] = item;
    }
    return;
  }
  u32 places[258]{};
  for (const Item& item : items) ++places[item.next + 1];
  std::partial_sum(places, std::end(places), places);
  scratch.assign(items.begin(), items.end());
  for (const Item& item : scratch) items[places[item.next]++] = item;
}

}  // namespace

std::optional<Trie::Columns> Trie::build(Entries keys, std::span<const u32> chosen,
                                         std::span<const u32> values, size_t max_rows) {
  std::vector<Item> all(chosen.size()), scratch;
  for (size_t i = 0; i < chosen.size(); ++i) {
    all[i] = {keys.starts[chosen[i]], keys.starts[chosen[i] + 1], values[i], 0};
  }
  struct Visit {
    u32 row;
    std::span<Item> items;  // the keys that pass through it
  };
  std::vector<Visit> pending{{0, all}};
  std::vector<u8> labels;
  Rows rows;

  while (!pending.empty()) {
    auto [row, items] = pending.back();
    pending.pop_back();
    for (Item& item : items) item.next = item.at < item.end ? keys.data[item.at++] + 1 : 0;
    sort_items(items, scratch);
    for (; !items.empty() && items[0].next == 0; items = items.subspan(1)) {
      if (row) rows.columns.values[row] = items[0].value + 1;
    }
    if (items.empty()) continue;

    labels.clear();
    for (size_t end = items.size(), at = end; at-- > 0;) {
      if (at && items[at - 1].next == items[at].next) continue;
      labels.push_back(static_cast<u8>(items[at].next - 1));
      pending.push_back({labels.back(), items.subspan(at, end - at)});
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
