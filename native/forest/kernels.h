// The loops over trees, which are compiled once for each instruction set.
#pragma once

#include <string>

#include "core/buffer.h"
#include "forest/bins.h"
#include "forest/trees.h"

namespace bitmill::forest {

// The position of one row in one tree.
struct Lane {
  u32 node;
  u32 index;  // which row, tree or branch
};

// What remains of some trees after the splits on the rows' shared features have been decided.
//
// Each row starts a tree in branch 0. The tree's step n moves those rows of one branch that go
// right to the new branch n + 1. After the last step, each branch is a leaf.
struct Plan {
  static constexpr size_t kMaxSteps = 255;  // so that a branch fits into a byte
  static constexpr u32 kUnplanned = ~u32{0};

  struct Step {
    Test test;
    u32 branch;
  };

  struct Tree {
    u32 first_step, step_count, first_leaf;

    bool is_planned() const { return step_count <= kMaxSteps; }
  };

  Buffer<Tree> trees;
  Buffer<Step> steps;
  Buffer<u32> leaves;  // by branch
  Buffer<u8> scratch;
};

// Moves each lane down to its leaf, whose number it writes at the lane's index. With a stride of 1,
// all lanes read the one row of `bins`. Otherwise each reads the row of its index.
using Descend = void(const Node* nodes, const Bins& bins, Lane* lanes, size_t count, u32* leaves);

// Plans the trees at `roots`. A slot whose entry in `varies` is 0 has the same word in all rows,
// which is read from the one row of `shared`.
using Prune = void(const Node* nodes, std::span<const u32> roots, const Bins& shared,
                   const u8* varies, Plan& plan);

// Writes the branch in which each row ends. `branches` must have room for kMaxBlockRows.
using Sweep = void(std::span<const Plan::Step> steps, const Bins& bins, size_t rows, u8* branches);

struct Kernels {
  static const Kernels& of(const std::string& instruction_set);

  Descend* descend;
  Prune* prune;
  Sweep* sweep;
};

}  // namespace bitmill::forest
