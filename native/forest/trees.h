#pragma once

#include "forest/rank_tables.h"

namespace bitmill::forest {

// A row goes right if a slot's word is above `bound`, after a shift that brings one of the ranks
// packed in it to the top.
struct Test {
  u32 place;  // the slot times 32, plus the shift
  u32 bound;

  u32 slot() const { return place >> 5; }
  u32 shift() const { return place & 31; }
  bool goes_right(u32 word) const { return word << shift() > bound; }
  bool operator==(const Test&) const = default;
};

// A node is three 32-bit numbers:
//
//           test.place             test.bound          left
//   split   slot << 5 | shift      the bound           the left child's index
//   leaf    0                      the leaf's number   its own index
//
// Slot 0 is always zero and never goes right, so a row that has reached a leaf stays there.
struct Node {
  Test test;
  u32 left;  // the right child follows it

  bool is_leaf() const { return test.place == 0; }
};

// The nodes of all trees, tree by tree and in level order within each (compiler/layout.py).
struct Trees {
  Trees(const Image& image, const RankTables& tables, size_t output_count);

  size_t count() const { return roots.size(); }

  std::span<const Node> nodes_of(size_t tree) const {
    const size_t end = tree + 1 < count() ? roots[tree + 1] : nodes.size();
    return nodes.subspan(roots[tree], end - roots[tree]);
  }

  std::span<const Node> nodes;
  std::span<const u32> roots;
  std::span<const u32> outputs;  // the first output to which each tree adds
  size_t leaf_count;
  size_t leaf_width;  // a leaf has values for this many consecutive outputs
};

}  // namespace bitmill::forest
