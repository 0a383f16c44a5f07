#pragma once

#include "forest/costs.h"
#include "forest/rows.h"

namespace bitmill::forest {

// Where to write the leaves that rows reach.
struct LeafOutput {
  const u32* numbers = nullptr;  // what to write for each of the image's leaves
  u32* reached = nullptr;        // by row and tree
};

template <class Sum>
struct Request {
  const Rows& rows;
  size_t tree_count;  // only this many of the first trees are used
  Way way;
  Sum* scores;  // by row and output; null if `leaves` are wanted in their place
  bool raw;     // whether to leave out the link
  LeafOutput leaves = {};

  void write_leaf(size_t row, size_t tree, u32 leaf) const {
    leaves.reached[row * tree_count + tree] = leaves.numbers[leaf];
  }
};

}  // namespace bitmill::forest
