#pragma once

#include "forest/kernels.h"
#include "forest/linear_leaves.h"

namespace bitmill::forest {

// A checked view of a forest's image. Its leaves are added up as `Sum`.
template <class Sum>
struct Model {
  Model(const Image& image, const std::string& instruction_set)
      : kernels(Kernels::of(instruction_set)),
        tables(image.section("ranks"), image.section("reading")),
        start(image.array<Sum>("start")),
        ensemble(image.section("trees"), tables, start.size()),
        values(image.array<Sum>("values", trees.leaf_count * trees.leaf_width)),
        costs(ensemble, tables, kernels.prices),
        block_rows(image.scalar("block_rows", kMaxBlockRows)) {
    check_table(block_rows >= 32 && std::has_single_bit(block_rows), "block_rows");
    if (const Image terms = image.section("linear"); !terms.empty()) {
      check_table(trees.leaf_width == 1, "leaf_width");
      linear.emplace(terms, tables, trees.leaf_count);
    }
  }
  Model(const Model&) = delete;

  const Kernels& kernels;
  RankTables tables;
  std::span<const Sum> start;  // the initial score of each output
  Ensemble ensemble;
  const Trees& trees = ensemble.trees;
  std::span<const Sum> values;
  std::optional<LinearLeaves> linear;
  Costs costs;
  size_t block_rows;
};

}  // namespace bitmill::forest
