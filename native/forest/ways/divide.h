// A group descends each tree as one, and divides only where its rows go different ways.
#pragma once

#include "forest/ways/frontier.h"
#include "forest/ways/nodes.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// The rows that have reached a node.
struct Party {
  u32 node;
  u32 tree;
  u64 rows;  // a bit for each
};

// Says which rows of a group go right.
template <size_t Rows>
class GroupTests {
 public:
  GroupTests(Shared shared, const Bins& bins)
      : bytes_(bins.bytes()),
        words_(bins.words()),
        shared_words_(shared.row.words()),
        varies_(shared.varies),
        capacity_(bins.capacity()),
        stride_(bins.stride()),
        numeric_end_(bins.numeric_end()) {}

  u64 operator()(const Split<u32>& split) const {
    using simd::ByteLanes;
    u64 rows = 0;
    if (Bins::fits_bytes(split.slot, split.bound, numeric_end_)) [[likely]] {
      const i8* const bytes = bytes_ + split.slot * capacity_;
      for (size_t row = 0; row < Rows; row += ByteLanes::kRows)
        rows |= ByteLanes::to_bits(ByteLanes::above(bytes + row, split.bound - 128)) << row;
      return rows;
    }
    if (!varies_[split.slot]) return -u64{split.goes_right(shared_words_[split.slot])};
    const u32* const words = words_ + split.slot * stride_;
    for (size_t row = 0; row < Rows; row += ByteLanes::kRows)
      rows |= ByteLanes::to_bits(ByteLanes::above(words + row, split.shift, split.bound)) << row;
    return rows;
  }

 private:
  const i8* bytes_;
  const u32 *words_, *shared_words_;
  const u8* varies_;
  size_t capacity_, stride_;
  u32 numeric_end_;
};

// Writes `value` at the index of each set bit.
inline void fill_where(u64 bits, size_t count, u32 value, u32* to) {
  using simd::kLanes;
  if constexpr (kLanes == 1) {
    for (; bits; bits &= bits - 1) to[std::countr_zero(bits)] = value;
  } else {
    static constexpr u32 kBits[]{1,   2,   4,    8,    16,   32,   64,    128,
                                 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    for (size_t at = 0; at < count; at += kLanes) {
      const auto is_set = (load_lanes(kBits) & static_cast<u32>(bits >> at)) != 0;
      store_lanes(to + at, is_set ? simd::Lanes{} + value : load_lanes(to + at));
    }
  }
}

template <class Reader, class Tests>
void divide_rows(const Reader nodes, const Tests going_right, std::span<const u32> roots,
                 size_t first_tree, size_t rows, u32* leaves) {
  Party parties[kTreesOfGroup * kMaxDividedRows];  // no row is in two parties of a tree
  for (u32 i = 0; i < roots.size(); ++i) parties[i] = {roots[i], i, ~u64{0} >> (64 - rows)};
  const auto step = [&](Party& party, Party& other) {
    const Split<u32> split = nodes[party.node];
    const u64 rights = other.rows = party.rows & going_right(split);
    party.node = simd::scalar(party.node + split.distance) + (rights >= party.rows);
    nodes.fetch(party.node);
    return rights - 1 < party.rows - 1;  // some, but not all
  };
  const auto fork = [](Party& party, const Party& other) {
    party.rows ^= other.rows;
    return Party{party.node + 1, party.tree, other.rows};
  };
  const auto end = [&](const Party& party, u32 leaf) {
    fill_where(party.rows, rows, nodes.first_leaf(first_tree + party.tree) + leaf,
               leaves + party.tree * padded(rows));
  };
  for (size_t count = roots.size(); count;)
    count = retire(nodes, parties, advance(parties, count, step, fork), end);
}

inline void divide(const Ensemble& ensemble, TreeRange range, Shared shared, const Bins& bins,
                   size_t rows, u32* leaves) {
  constexpr size_t kOneVector = simd::ByteLanes::kRows;
  const auto roots = ensemble.trees.roots.subspan(range.first, range.count);
  with_reader(ensemble, [&](const auto nodes) {
    if (rows <= kOneVector)
      return divide_rows(nodes, GroupTests<kOneVector>(shared, bins), roots, range.first, rows,
                         leaves);
    divide_rows(nodes, GroupTests<kMaxDividedRows>(shared, bins), roots, range.first, rows, leaves);
  });
}

}  // namespace ways
BITMILL_KERNEL_END
