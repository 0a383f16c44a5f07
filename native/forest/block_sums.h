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

  // `values` are those of the plan's leaves, by output and leaf.
  void add_branches(size_t tree, const Plan& plan, const Sum* values, const u8* branches) {
    values += plan.trees[tree].first_leaf;
    for (size_t i = 0; i < model_.trees.leaf_width; ++i, values += plan.leaves.size()) {
      model_.kernels.add({values, plan.trees[tree].leaf_count}, branches, rows_,
                         of_output(model_.trees.outputs[tree] + i));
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
