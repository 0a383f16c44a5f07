// A group descends each tree as one, and divides only where its rows go different ways.
#pragma once

#include "forest/ways/nodes.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// The rows that have reached a node.
struct Party {
  u32 node;
  u32 tree;
  u64 rows;  // a bit for each
};

// No row is in two parties, which bounds their number.
struct Parties {
  static constexpr size_t kRoom = kTreesOfGroup * kMaxDividedRows + 2;

  Party levels[2][kRoom];
  Party arrived[kRoom];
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

// Takes the parties of the first level down, a level at a time. Returns those at the leaves.
template <class Reader, class Tests>
std::span<const Party> divide_parties(const Reader nodes, const Tests going_right, Parties& parties,
                                      size_t count) {
  Party *level = parties.levels[0], *next = parties.levels[1], *arrived = parties.arrived;
  for (; count; std::swap(level, next)) {
    Party* kept = next;
    for (const Party& party : std::span(level, count)) {
      const auto [at, tree, rows] = party;
      const Split<u32> split = nodes[at];
      const u32 left = at + split.distance;
      const u64 rights = rows & going_right(split), lefts = rows ^ rights;
      const bool is_split = split.distance != 0;
      nodes.fetch(left);
      *arrived = party;
      arrived += !is_split;
      *kept = {left, tree, lefts};
      kept += is_split & (lefts != 0);
      *kept = {left + 1, tree, rights};
      kept += rights != 0;
    }
    count = kept - next;
  }
  return {parties.arrived, arrived};
}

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

inline void divide(const Ensemble& ensemble, TreeRange range, Shared shared, const Bins& bins,
                   size_t rows, Buffer<u8>& scratch, u32* leaves) {
  Parties& parties = *new (scratch.reuse(sizeof(Parties))) Parties;
  for (u32 i = 0; i < range.count; ++i)
    parties.levels[0][i] = {ensemble.trees.roots[range.first + i], i, ~u64{0} >> (64 - rows)};
  with_reader(ensemble, [&](const auto nodes) {
    const std::span<const Party> arrived =
        rows <= simd::ByteLanes::kRows
            ? divide_parties(nodes, GroupTests<simd::ByteLanes::kRows>(shared, bins), parties,
                             range.count)
            : divide_parties(nodes, GroupTests<kMaxDividedRows>(shared, bins), parties,
                             range.count);
    for (const Party& party : arrived) {
      const u32 leaf = nodes.first_leaf(range.first + party.tree) + nodes[party.node].bound;
      fill_where(party.rows, rows, leaf, leaves + party.tree * padded(rows));
    }
  });
}

}  // namespace ways
BITMILL_KERNEL_END
