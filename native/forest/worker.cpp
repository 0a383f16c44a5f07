#include "forest/worker.h"

namespace bitmill::forest {
namespace {

template <class Sum, class Index>
void add_leaves(const Sum* values, size_t width, const Index* leaves, size_t count,
                Sum* __restrict sums) {
  if (width == 1) {
#pragma GCC unroll 4
    for (size_t row = 0; row < count; ++row) sums[row] += values[leaves[row]];
    return;
  }
  for (size_t output = 0; output < width; ++output, sums += count) {
    for (size_t row = 0; row < count; ++row) sums[row] += values[leaves[row] * width + output];
  }
}

}  // namespace

template <class Sum>
Worker<Sum>::Worker(const Model<Sum>* model)
    : model_(*model),
      one_row_(model->tables, 1),
      input_varies_(model->tables.inputs.size()),
      slot_varies_(model->tables.slot_count()) {}

// Groups that do not repay pruning are joined, and scored as unrelated rows.
template <class Sum>
RowsByWay Worker<Sum>::score(const Request<Sum>& request, size_t first, size_t last) {
  done_ = {};
  size_t unscored = first;
  auto group_end = std::ranges::upper_bound(request.rows.group_ends, first);
  for (size_t begin = first, end; begin < last; begin = end) {
    end = std::min<size_t>(*group_end++, last);
    if (end == begin || !is_worth_pruning(request, begin, end - begin, end - begin == last - first))
      continue;
    score_unrelated(request, unscored, begin - unscored);
    score_group(request, begin, end - begin);
    unscored = end;
  }
  score_unrelated(request, unscored, last - unscored);
  return done_;
}

// When this returns true, `input_varies_` says which inputs vary within the group.
template <class Sum>
bool Worker<Sum>::is_worth_pruning(const Request<Sum>& request, size_t first, size_t count,
                                   bool is_alone) {
  const Costs& costs = model_.costs;
  const size_t together = is_alone ? std::min(count, model_.block_rows) : model_.block_rows;
  const double otherwise = costs.of_unrelated(together) / together * count;
  const bool is_forced = request.way == Way::kPrune;
  if (!is_forced && (request.way != Way::kCheapest || costs.of_pruned(count, 0) > otherwise))
    return false;
  double varying = 0;
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    input_varies_[i] =
        !request.rows.columns[model_.tables.inputs[i].column].is_constant(first, count);
    varying += input_varies_[i] * costs.share(i);
  }
  const bool stays_small = costs.pruned_leaves(varying) < Plan::kMaxSteps;
  return is_forced || (stays_small && costs.of_pruned(count, varying) < otherwise);
}

template <class Sum>
void Worker<Sum>::score_group(const Request<Sum>& request, size_t first, size_t count) {
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    const Input& input = model_.tables.inputs[i];
    std::fill_n(slot_varies_.data() + input.first_slot, input.slot_count, input_varies_[i]);
    if (!input_varies_[i]) one_row_.fill(i, request.rows, first, 1);
  }
  prepare(request.tree_count, pruned_);
  for (size_t at = 0; at < count; at += model_.block_rows)
    score_block(request, first + at, std::min(count - at, model_.block_rows), &pruned_);
  done_[static_cast<size_t>(Way::kPrune)] += count;
}

template <class Sum>
void Worker<Sum>::score_unrelated(const Request<Sum>& request, size_t first, size_t count) {
  for (size_t at = first, size; at < first + count; at += size) {
    size = std::min(first + count - at, model_.block_rows);
    const Way way = request.way < Way::kPrune ? request.way : model_.costs.for_unrelated(size);
    if (way == Way::kSweep && !whole_) {
      std::fill(slot_varies_.begin() + 1, slot_varies_.end(), true);
      Prepared whole;
      prepare(model_.trees.roots.size(), whole);
      whole_ = std::move(whole);
    }
    if (way == Way::kRowByRow) {
      for (size_t row = at; row < at + size; ++row) score_row(request, row);
    } else {
      score_block(request, at, size, way == Way::kSweep ? &*whole_ : nullptr);
    }
    done_[static_cast<size_t>(way)] += size;
  }
}

template <class Sum>
void Worker<Sum>::prepare(size_t tree_count, Prepared& prepared) {
  const Trees& trees = model_.trees;
  model_.kernels.prune(trees.nodes.data(), trees.roots.first(tree_count), one_row_,
                       slot_varies_.data(), prepared.plan);
  const std::span<const u32> leaves = prepared.plan.leaves.view();
  const size_t width = trees.leaf_width;
  Sum* const values = prepared.values.reuse(leaves.size() * width);
  for (size_t output = 0; output < width; ++output) {
    for (size_t i = 0; i < leaves.size(); ++i)
      values[i * width + output] = model_.values[leaves[i] * width + output];
  }
}

template <class Sum>
void Worker<Sum>::score_row(const Request<Sum>& request, size_t row) {
  constexpr size_t kLanes = 128;
  const Trees& trees = model_.trees;
  const size_t width = trees.leaf_width;
  for (size_t i = 0; i < input_varies_.size(); ++i) one_row_.fill(i, request.rows, row, 1);
  Sum* const sums = request.scores + row * model_.start.size();
  std::ranges::copy(model_.start, sums);
  for (size_t first = 0; first < request.tree_count; first += kLanes) {
    const size_t count = std::min(kLanes, request.tree_count - first);
    Lane lanes[kLanes];
    u32 leaves[kLanes];
    for (u32 i = 0; i < count; ++i) lanes[i] = {trees.roots[first + i], i};
    model_.kernels.descend(trees.nodes.data(), one_row_, lanes, count, leaves);
    for (size_t i = 0; i < count; ++i) prefetch(&model_.values[leaves[i] * width]);
    if (model_.start.size() == 1) {  // in a register, since each addition waits for the last
      Sum sum = *sums;
      for (size_t i = 0; i < count; ++i) sum += model_.values[leaves[i]];
      *sums = sum;
      continue;
    }
    for (size_t i = 0; i < count; ++i)
      add_leaves(model_.values.data(), width, leaves + i, 1, sums + trees.outputs[first + i]);
  }
}

// A tree without a plan is descended, for which the shared inputs must be filled too.
template <class Sum>
void Worker<Sum>::score_block(const Request<Sum>& request, size_t first, size_t count,
                              const Prepared* prepared) {
  if (!block_) block_.emplace(model_.tables, model_.block_rows);
  const Trees& trees = model_.trees;
  const auto is_planned = [&](size_t tree) {
    return prepared && prepared->plan.trees[tree].is_planned();
  };
  const bool needs_all = prepared != &pruned_ ||
                         !std::ranges::all_of(pruned_.plan.trees.view(), &Plan::Tree::is_planned);
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    if (needs_all || input_varies_[i]) block_->fill(i, request.rows, first, count);
  }

  const size_t outputs = model_.start.size(), width = trees.leaf_width;
  Sum* const sums = sums_.reuse(outputs * count);
  for (size_t output = 0; output < outputs; ++output)
    std::fill_n(sums + output * count, count, model_.start[output]);
  for (size_t tree = 0; tree < request.tree_count; ++tree) {
    Sum* const own_sums = sums + trees.outputs[tree] * count;
    if (is_planned(tree)) {
      const auto [first_step, step_count, first_leaf] = prepared->plan.trees[tree];
      u8 branches[kMaxBlockRows];
      model_.kernels.sweep({prepared->plan.steps.data() + first_step, step_count}, *block_, count,
                           branches);
      add_leaves(prepared->values.data() + first_leaf * width, width, branches, count, own_sums);
    } else {
      Lane lanes[kMaxBlockRows];
      u32 leaves[kMaxBlockRows];
      for (u32 row = 0; row < count; ++row) lanes[row] = {trees.roots[tree], row};
      model_.kernels.descend(trees.nodes.data(), *block_, lanes, count, leaves);
      add_leaves(model_.values.data(), width, leaves, count, own_sums);
    }
  }
  for (size_t output = 0; output < outputs; ++output) {
    for (size_t row = 0; row < count; ++row)
      request.scores[(first + row) * outputs + output] = sums[output * count + row];
  }
}

template class Worker<float>;
template class Worker<double>;

}  // namespace bitmill::forest
