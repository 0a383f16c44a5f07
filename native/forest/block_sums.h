#pragma once

#include "forest/model.h"
#include "forest/request.h"

namespace bitmill::forest {

// The running sums of a block of rows. The trees must be added in their order. For a request that
// wants leaves and not scores, it writes those.
template <class Sum>
class BlockSums {
 public:
  explicit BlockSums(const Model<Sum>& model) : model_(model) {}

  void start(const Request<Sum>& request, size_t first, size_t rows) {
    request_ = &request;
    first_ = first;
    rows_ = rows;
    sums_.reuse(model_.start.size() * padded(rows));
    for (size_t output = 0; output < model_.start.size(); ++output)
      std::fill_n(of_output(output), padded(rows), model_.start[output]);
  }

  void add_leaves(size_t tree, const u32* leaves) {
    if (!request_->scores) return write_leaves(tree, leaves);
    if (model_.linear) return add_linear_leaves(tree, leaves);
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
    if (!request_->scores || model_.linear) return add_as_leaves(range, plan, branches);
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
  void finish() const {
    if (!request_->scores) return;
    const size_t outputs = model_.start.size();
    Sum* const scores = request_->scores + first_ * outputs;
    for (size_t output = 0; output < outputs; ++output) {
      for (size_t row = 0; row < rows_; ++row)
        scores[row * outputs + output] = of_output(output)[row];
    }
  }

 private:
  void write_leaves(size_t tree, const u32* leaves) const {
    for (size_t row = 0; row < rows_; ++row) request_->write_leaf(first_ + row, tree, leaves[row]);
  }

  void add_linear_leaves(size_t tree, const u32* leaves) {
    Sum* const sums = of_output(model_.trees.outputs[tree]);
    for (size_t row = 0; row < rows_; ++row) {
      const u32 leaf = leaves[row];
      sums[row] += model_.linear->value(leaf, request_->rows, first_ + row, model_.values[leaf]);
    }
  }

  void add_as_leaves(TreeRange range, const Plan& plan, const Branches* branches) {
    for (size_t i = 0; i < range.count; ++i) {
      const u32* const by_branch = plan.leaves.data() + plan.trees[range.first + i].first_leaf;
      u32 leaves[kMaxBlockRows];
      for (size_t row = 0; row < rows_; ++row) leaves[row] = by_branch[branches[i][row]];
      add_leaves(range.first + i, leaves);
    }
  }

  Sum* of_output(size_t output) const { return sums_.data() + output * padded(rows_); }

  const Model<Sum>& model_;
  Buffer<Sum> sums_;
  const Request<Sum>* request_ = nullptr;
  size_t first_ = 0, rows_ = 0;
};

}  // namespace bitmill::forest
