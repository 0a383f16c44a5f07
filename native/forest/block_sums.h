#pragma once

#include "forest/model.h"

namespace bitmill::forest {

// The running sums of a block of rows. The trees must be added in their order.
template <class Sum>
class BlockSums {
 public:
  explicit BlockSums(const Model<Sum>& model) : model_(model) {}

  void start(size_t rows) {
    rows_ = rows;
    sums_.reuse(model_.start.size() * padded(rows));
    for (size_t output = 0; output < model_.start.size(); ++output)
      std::fill_n(of_output(output), padded(rows), model_.start[output]);
  }

  void add_leaves(size_t tree, const u32* leaves) {
    const size_t width = model_.trees.leaf_width;
    for (size_t i = 0; i < width; ++i) {
      Sum* __restrict const sums = of_output(model_.trees.outputs[tree] + i);
      const Sum* const values = model_.values.data() + i;
#pragma GCC unroll 4
      for (size_t row = 0; row < rows_; ++row) sums[row] += values[leaves[row] * width];
    }
  }

  // The trees must add to the same outputs. `values` are the plan's leaves', by output and leaf.
  void add_branches(TreeRange range, const Plan& plan, const Sum* values,
                    const Branches* branches) {
    const auto trees = plan.trees.view().subspan(range.first, range.count);
    for (size_t i = 0; i < model_.trees.leaf_width; ++i, values += plan.leaves.size()) {
      std::span<const Sum> by_tree[kTreesAdded];
      for (size_t at = 0; at < trees.size(); ++at)
        by_tree[at] = {values + trees[at].first_leaf, trees[at].leaf_count};
      model_.kernels.template add_branches<Sum>()({by_tree, trees.size()}, branches, rows_,
                                                  of_output(model_.trees.outputs[range.first] + i));
    }
  }

  // Writes the sums by row and output.
  void finish(Sum* scores) const {
    const size_t outputs = model_.start.size();
    for (size_t output = 0; output < outputs; ++output) {
      for (size_t row = 0; row < rows_; ++row)
        scores[row * outputs + output] = of_output(output)[row];
    }
  }

 private:
  Sum* of_output(size_t output) const { return sums_.data() + output * padded(rows_); }

  const Model<Sum>& model_;
  Buffer<Sum> sums_;
  size_t rows_ = 0;
};

}  // namespace bitmill::forest
