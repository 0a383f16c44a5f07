#pragma once

#include <optional>
#include <vector>

#include "forest/trees.h"

namespace bitmill::forest {

// Trees in which all splits of a level have one test, as CatBoost's do. Each test gives one bit of
// a row's position among the leaves, so none needs to wait for another.
struct SymmetricTrees {
  // There are none unless every tree is symmetric.
  static std::optional<SymmetricTrees> of(const Trees& trees, u32 numeric_end);

  // The tests again as bytes, so that one row takes a level of 64 trees in a few instructions.
  struct ByteTests {
    static constexpr size_t kTableSize = 128, kMostTables = 4;

    std::vector<u32> slots;  // those that any test reads, whose bytes fill the tables in turn
    std::vector<u8> places;  // by table, level and tree: an index, or 255 if it is in another table
    std::vector<i8> bounds;  // by level and tree, as in Bins
  };

  Test test(size_t tree, size_t level) const {
    return {places[level * stride + tree], bounds[level * stride + tree]};
  }

  u32 leaf(size_t tree, u32 position) const {
    return first_leaves[tree] + (position ^ flips[tree]);
  }

  size_t depth;  // a shallower tree begins with tests that never go right
  size_t stride;
  std::vector<u32> places, bounds;       // by level and tree
  std::vector<u32> first_leaves, flips;  // by tree
  std::optional<ByteTests> bytes;        // if the tests and the positions fit
};

}  // namespace bitmill::forest
