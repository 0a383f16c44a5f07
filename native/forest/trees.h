#pragma once

#include "core/image.h"

namespace bitmill::forest {

// A row goes right if a slot's word is above `bound`, after a shift that brings one of the ranks
// packed in it to the top.
struct Test {
  u32 place;  // the slot times 32, plus the shift
  u32 bound;

  u32 slot() const { return place >> 5; }
  u32 shift() const { return place & 31; }
  bool goes_right(u32 word) const { return word << shift() > bound; }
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
};

// The nodes of all trees, in the order that forest/compiler/layout.py gives them.
struct Trees {
  Trees(const Image& image, size_t slot_count, size_t output_count)
      : nodes(image.array<Node>("nodes")),
        roots(image.array<u32>("roots")),
        outputs(image.array<u32>("outputs", roots.size())),
        leaf_count(image.scalar<u32>("leaf_count")),
        leaf_width(image.scalar("leaf_width", output_count)) {
    bool sound = true;
    for (size_t at = 0; at < nodes.size(); ++at) {
      const auto [test, left] = nodes[at];
      const bool is_leaf = (left == at) & (test.place == 0) & (test.bound < leaf_count);
      const bool is_split = (left > at) & (left < nodes.size() - 1) & (test.slot() < slot_count);
      sound &= is_leaf | is_split;
    }
    check_table(sound, "nodes");
    for (size_t tree = 0; tree < roots.size(); ++tree)
      sound &= roots[tree] < nodes.size() && outputs[tree] + leaf_width <= output_count;
    check_table(sound, "roots");
  }

  std::span<const Node> nodes;
  std::span<const u32> roots;
  std::span<const u32> outputs;  // the first output to which each tree adds
  size_t leaf_count;
  size_t leaf_width;  // a leaf has values for this many consecutive outputs
};

}  // namespace bitmill::forest
