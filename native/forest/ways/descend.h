// Many lanes descend at once. A lane is one row in one tree.
#pragma once

#include <numeric>

#include "forest/ways/frontier.h"
#include "forest/ways/nodes.h"

BITMILL_KERNEL_BEGIN
namespace ways {

using simd::Indices, simd::kIndices, simd::load_indices, simd::store_indices;

inline constexpr size_t kMaxLanes = std::max(kTreesOfRow, kMaxBlockRows);

// These three give the word that a lane has in a slot.
struct RowWords {
  const u32* words;

  template <class V>
  V operator()(V slot, V) const {
    return simd::gather(words, slot);
  }
};

struct FewWords {
  simd::SmallTable table;

  Indices operator()(Indices slot, Indices) const { return table[slot]; }
};

struct BlockWords {
  const u32* words;
  u32 stride;

  template <class V>
  V operator()(V slot, V lane) const {
    return simd::gather(words, slot * stride + lane);
  }
};

struct Lane {
  u32 node;
  u32 index;
};

inline constexpr auto kLaneNumbers = [] {
  std::array<u32, kMaxLanes> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

// All lanes take each step, in vectors, until most have reached a leaf. Lists the others.
template <class Reader, class Words>
size_t descend_in_step(const Reader nodes, const Words words, u32* positions, size_t count,
                       u32* leaves, Lane* others) {
  u16 moved[kMaxLanes / kIndices];
  const size_t vectors = (count + kIndices - 1) / kIndices;
  size_t moving;
  do {
    moving = 0;
    for (size_t i = 0; i < vectors; ++i) {
      const Indices at = load_indices(positions + i * kIndices);
      const Split<Indices> split = nodes[at];
      const Indices word = words(split.slot, load_indices(&kLaneNumbers[i * kIndices]));
      const Indices left = at + split.distance;
      store_indices(positions + i * kIndices, split.goes_right(word) ? left + 1 : left);
      store_indices(leaves + i * kIndices, split.bound);
      moving += std::popcount(moved[i] = simd::nonzero_bits(split.distance));
    }
  } while (moving > vectors * kIndices / 3);

  size_t listed = 0;
  for (size_t i = 0; i < vectors; ++i) {
    for (u32 bits = moved[i]; bits; bits &= bits - 1) {
      const u32 index = i * kIndices + std::countr_zero(bits);
      others[listed++] = {positions[index], index};
    }
  }
  return listed;
}

template <class Reader, class Words>
void descend_listed(const Reader nodes, const Words words, Lane* lanes, size_t count, u32* leaves) {
  while (count) {
#pragma GCC unroll 8
    for (Lane& lane : std::span(lanes, count)) {
      const Split<u32> split = nodes[lane.node];
      lane.node = split.child(lane.node, words(split.slot, lane.index));
      if constexpr (!std::is_same_v<Words, BlockWords>) nodes.fetch(lane.node);
    }
    if (!have_ended(nodes, lanes, count, 3)) continue;
    size_t kept = 0;
#pragma GCC unroll 4
    for (const Lane lane : std::span(lanes, count)) {
      const Split<u32> split = nodes[lane.node];
      leaves[lane.index] = split.bound;
      lanes[kept] = lane;
      kept += !split.is_leaf();
    }
    count = kept;
  }
}

// Moves the lanes down from `positions`, which are padded, and writes their leaves' own numbers.
template <class Reader, class Words, class VectorWords>
void descend(const Reader& nodes, Words words, const VectorWords& vector_words, u32* positions,
             size_t count, u32* leaves) {
  Lane lanes[kMaxLanes];
  if constexpr (Reader::kReadsVectors && kIndices > 1) {
    count = descend_in_step(nodes, vector_words, positions, count, leaves, lanes);
  } else {
    for (u32 i = 0; i < count; ++i) lanes[i] = {positions[i], i};
  }
  descend_listed(nodes, words, lanes, count, leaves);
}

template <class Words>
void descend_symmetric(const SymmetricTrees& trees, TreeRange range, const Words words,
                       u32* leaves) {
  const u32 *const places = trees.places.data(), *const bounds = trees.bounds.data();
  for (size_t i = 0; i < range.count; i += kIndices) {
    const size_t tree = range.first + i;
    Indices position{};
    for (size_t at = tree; at < trees.depth * trees.stride; at += trees.stride) {
      const Indices place = load_indices(places + at), word = words(place >> 5, Indices{});
      const auto goes_right = word << (place & 31) > load_indices(bounds + at);
      position = 2 * position + (Indices(goes_right) & 1);
    }
    const Indices first_leaf = load_indices(&trees.first_leaves[tree]);
    store_indices(leaves + i, first_leaf + (position ^ load_indices(&trees.flips[tree])));
  }
}

inline void descend_symmetric_bytes(const SymmetricTrees& trees, TreeRange range, const Bins& bins,
                                    u32* __restrict leaves) {
  using Tests = SymmetricTrees::ByteTests;
  constexpr size_t kTrees = 64;
  const Tests& tests = *trees.bytes;
  u8 tables[Tests::kMostTables * Tests::kTableSize]{};
  for (size_t i = 0; i < tests.slots.size(); ++i) tables[i] = bins.bytes()[tests.slots[i]];

  for (size_t tree = range.first; tree < range.first + range.count;
       tree += kTrees, leaves += kTrees) {
    u8 positions[kTrees]{};
    for (size_t at = tree; at < trees.depth * trees.stride; at += trees.stride) {
      u8 bytes[kTrees]{};
      const u8* table = tables;
      for (size_t from = at; from < tests.places.size(); from += tests.bounds.size()) {
        simd::Block block(&tests.places[from]);
        block.translate(std::exchange(table, table + Tests::kTableSize), 0);
        u8 found[kTrees];
        block.store(found);
        for (size_t i = 0; i < kTrees; ++i) bytes[i] |= found[i];
      }
      const i8* const bounds = &tests.bounds[at];
      for (size_t i = 0; i < kTrees; ++i)
        positions[i] += positions[i] + (static_cast<i8>(bytes[i]) > bounds[i]);
    }
    for (size_t i = 0; i < kTrees; ++i) leaves[i] = trees.leaf(tree + i, positions[i]);
  }
}

template <class Words>
void descend_trees(const Ensemble& ensemble, TreeRange range, const Bins& bins, const Words& words,
                   u32* leaves) {
  if (ensemble.symmetric) return descend_symmetric(*ensemble.symmetric, range, words, leaves);
  u32 roots[kMaxLanes + kPadding];
  std::copy_n(&ensemble.trees.roots[range.first], range.count, roots);
  std::fill_n(roots + range.count, kPadding, roots[0]);
  with_reader(ensemble, [&](const auto nodes) {
    descend(nodes, RowWords{bins.words()}, words, roots, range.count, leaves);
    for (size_t i = 0; i < range.count; ++i) leaves[i] += nodes.first_leaf(range.first + i);
  });
}

inline void descend_row(const Ensemble& ensemble, TreeRange range, const Bins& bins, u32* leaves) {
  if (simd::kHasVectors && ensemble.symmetric && ensemble.symmetric->bytes)
    return descend_symmetric_bytes(*ensemble.symmetric, range, bins, leaves);
  if (kIndices > 1 && bins.slot_count() <= simd::SmallTable::kSize && bins.has_short_words())
    return descend_trees(ensemble, range, bins, FewWords{simd::SmallTable(bins.words())}, leaves);
  descend_trees(ensemble, range, bins, RowWords{bins.words()}, leaves);
}

inline void descend_symmetric_block(const SymmetricTrees& trees, size_t tree, const Bins& bins,
                                    size_t rows, u32* __restrict leaves) {
  std::fill_n(leaves, rows, 0);
  for (size_t level = 0; level < trees.depth; ++level) {
    const Test test = trees.test(tree, level);
    const u32* const words = bins.words() + test.slot() * bins.stride();
    for (size_t row = 0; row < rows; ++row)
      leaves[row] += leaves[row] + test.goes_right(words[row]);
  }
  for (size_t row = 0; row < rows; ++row) leaves[row] = trees.leaf(tree, leaves[row]);
}

inline void descend_block(const Ensemble& ensemble, size_t tree, const Bins& bins, size_t rows,
                          u32* leaves) {
  if (ensemble.symmetric)
    return descend_symmetric_block(*ensemble.symmetric, tree, bins, padded(rows), leaves);
  u32 roots[kMaxLanes];
  std::fill_n(roots, padded(rows), ensemble.trees.roots[tree]);
  with_reader(ensemble, [&](const auto nodes) {
    const BlockWords words{bins.words(), static_cast<u32>(bins.stride())};
    descend(nodes, words, words, roots, rows, leaves);
    const u32 first_leaf = nodes.first_leaf(tree);
    for (size_t row = 0; row < rows; ++row) leaves[row] += first_leaf;
  });
}

}  // namespace ways
BITMILL_KERNEL_END
