#pragma once

#include "core/buffer.h"
#include "forest/trees.h"

namespace bitmill::forest {

// What remains of some trees after the splits on the rows' shared features have been decided.
//
// Each row starts a tree in branch 0. The tree's step n moves those rows of one branch that go
// right to the new branch n + 1. In a symmetric tree it moves those of every branch, by adding 2^n.
// After the last step, each branch is a leaf.
struct Plan {
  static constexpr size_t kMaxBranches = 256;  // so that a branch fits into a byte

  struct Step {
    Test test;
    u32 branch;
  };

  struct Tree {
    u32 first_step, step_count;
    u32 first_leaf, leaf_count;

    bool is_planned() const { return leaf_count > 0; }
  };

  void clear() {
    trees.clear();
    steps.clear();
    leaves.clear();
  }

  Buffer<Tree> trees;
  Buffer<Step> steps;
  Buffer<u32> leaves;  // by branch
  bool is_symmetric = false;
};

}  // namespace bitmill::forest
