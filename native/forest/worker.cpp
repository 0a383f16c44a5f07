#include "forest/worker.h"

namespace bitmill::forest {

template <class Sum>
Worker<Sum>::Worker(const Model<Sum>* model)
    : model_(*model),
      one_row_(model->tables, 1, model->kernels.bin_numbers),
      input_varies_(model->tables.inputs.size()),
      slot_varies_(model->tables.slot_count()),
      sums_(*model) {}

// Groups that gain nothing from their shared features are joined, and scored as unrelated rows.
template <class Sum>
RowsByWay Worker<Sum>::score(const Request<Sum>& request, size_t first, size_t last) {
  done_ = {};
  size_t unscored = first;
  auto group_end = std::ranges::upper_bound(request.rows.group_ends, first);
  for (size_t begin = first, end; begin < last; begin = end) {
    end = std::min<size_t>(*group_end++, last);
    if (end == begin) continue;
    const auto way = way_for_group(request, begin, end - begin, end - begin == last - first);
    if (!way) continue;
    score_unrelated(request, unscored, begin - unscored);
    score_group(request, begin, end - begin, *way);
    unscored = end;
  }
  score_unrelated(request, unscored, last - unscored);
  return done_;
}

// When this returns a way, `input_varies_` says which inputs vary within the group.
template <class Sum>
std::optional<Way> Worker<Sum>::way_for_group(const Request<Sum>& request, size_t first,
                                              size_t count, bool is_alone) {
  const bool is_forced = request.way == Way::kPrune || request.way == Way::kDivide;
  if (!is_forced && (request.way != Way::kCheapest || count == 1)) return {};
  const Costs& costs = model_.costs;
  const size_t together = is_alone ? std::min(count, model_.block_rows) : model_.block_rows;
  const double otherwise = costs.for_unrelated(together).cost / together * count;
  if (!is_forced && costs.for_group(count, 0).cost > otherwise) return {};

  double varying = 0;
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    input_varies_[i] =
        !request.rows.columns[model_.tables.inputs[i].column].is_constant(first, count);
    varying += input_varies_[i] * costs.share(i);
  }
  if (is_forced) return request.way;
  const auto [way, cost] = costs.for_group(count, varying);
  return cost < otherwise ? std::optional(way) : std::nullopt;
}

template <class Sum>
void Worker<Sum>::score_group(const Request<Sum>& request, size_t first, size_t count, Way way) {
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    const Input& input = model_.tables.inputs[i];
    std::fill_n(slot_varies_.data() + input.first_slot, input.slot_count, input_varies_[i]);
    if (input.is_categorical && !input_varies_[i]) one_row_.fill(i, request.rows, first, 1);
  }
  one_row_.fill_numbers(request.rows, first);
  if (way == Way::kDivide) {
    const size_t size = std::min(model_.block_rows, kMaxDividedRows);
    if (!divided_) divided_.emplace(model_.tables, size, model_.kernels.bin_numbers);
    for (size_t at = 0; at < count; at += size)
      divide_block(request, first + at, std::min(count - at, size));
  } else {
    prepare(request.tree_count, pruned_);
    for (size_t at = 0; at < count; at += model_.block_rows)
      score_block(request, first + at, std::min(count - at, model_.block_rows), &pruned_);
  }
  done_[static_cast<size_t>(way)] += count;
}

template <class Sum>
void Worker<Sum>::score_unrelated(const Request<Sum>& request, size_t first, size_t count) {
  for (size_t at = first, size; at < first + count; at += size) {
    size = std::min(first + count - at, model_.block_rows);
    const Way way = request.way < Way::kPrune ? request.way : model_.costs.for_unrelated(size).way;
    if (way == Way::kSweep && !whole_) {
      std::fill(slot_varies_.begin() + 1, slot_varies_.end(), true);
      Prepared whole;
      prepare(model_.trees.count(), whole);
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
  model_.kernels.prune(model_.ensemble, tree_count, shared(), scratch_, prepared.plan);
  const std::span<const u32> leaves = prepared.plan.leaves.view();
  const size_t width = model_.trees.leaf_width;
  Sum* values = prepared.values.reuse(leaves.size() * width + kValuesRead);
  for (size_t output = 0; output < width; ++output) {
    for (const u32 leaf : leaves) *values++ = model_.values[leaf * width + output];
  }
}

template <class Sum>
void Worker<Sum>::score_row(const Request<Sum>& request, size_t row) {
  one_row_.fill_numbers(request.rows, row);
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    if (model_.tables.inputs[i].is_categorical) one_row_.fill(i, request.rows, row, 1);
  }
  if (request.scores) std::ranges::copy(model_.start, request.scores + row * model_.start.size());
  for (size_t first = 0; first < request.tree_count; first += kTreesOfRow) {
    const TreeRange range{first, std::min(kTreesOfRow, request.tree_count - first)};
    u32 leaves[kTreesOfRow];
    model_.kernels.descend_row(model_.ensemble, range, one_row_, leaves);
    if (request.scores) {
      add_to_row(request, row, range, leaves);
    } else {
      for (size_t i = 0; i < range.count; ++i) request.write_leaf(row, first + i, leaves[i]);
    }
  }
}

template <class Sum>
void Worker<Sum>::add_to_row(const Request<Sum>& request, size_t row, TreeRange range,
                             const u32* leaves) {
  const auto [first, count] = range;
  const size_t width = model_.trees.leaf_width;
  Sum* const sums = request.scores + row * model_.start.size();
  for (size_t i = 0; i < count; ++i) prefetch(&model_.values[leaves[i] * width]);
  if (model_.linear) {
    for (size_t i = 0; i < count; ++i) {
      sums[model_.trees.outputs[first + i]] +=
          model_.linear->value(leaves[i], request.rows, row, model_.values[leaves[i]]);
    }
  } else if (model_.start.size() == 1) {  // in a register, since each addition waits for the last
    Sum sum = *sums;
    for (size_t i = 0; i < count; ++i) sum += model_.values[leaves[i]];
    *sums = sum;
  } else {
    for (size_t i = 0; i < count; ++i) {
      Sum* const own_sums = sums + model_.trees.outputs[first + i];
      for (size_t at = 0; at < width; ++at) own_sums[at] += model_.values[leaves[i] * width + at];
    }
  }
}

template <class Sum>
void Worker<Sum>::divide_block(const Request<Sum>& request, size_t first, size_t count) {
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    if (input_varies_[i]) {
      divided_->fill(i, request.rows, first, count);
    } else {
      divided_->repeat_bytes(i, one_row_);
    }
  }
  sums_.start(request, first, count);
  for (size_t tree = 0; tree < request.tree_count; tree += kTreesOfGroup) {
    const TreeRange range{tree, std::min(kTreesOfGroup, request.tree_count - tree)};
    u32 leaves[kTreesOfGroup * kMaxDividedRows];
    model_.kernels.divide(model_.ensemble, range, shared(), *divided_, count, leaves);
    for (size_t i = 0; i < range.count; ++i) sums_.add_leaves(tree + i, leaves + i * padded(count));
  }
  sums_.finish();
}

// How many trees from `first` on have a plan, and can be added together.
template <class Sum>
size_t Worker<Sum>::planned_run(const Plan& plan, size_t first, size_t tree_count) const {
  const std::span<const u32> outputs = model_.trees.outputs;
  const size_t end = std::min(first + kTreesAdded, tree_count);
  size_t tree = first;
  while (tree < end && plan.trees[tree].is_planned() && outputs[tree] == outputs[first]) ++tree;
  return tree - first;
}

// A tree without a plan is descended, for which the shared inputs must be filled too.
template <class Sum>
void Worker<Sum>::score_block(const Request<Sum>& request, size_t first, size_t count,
                              const Prepared* prepared) {
  if (!block_) block_.emplace(model_.tables, model_.block_rows, model_.kernels.bin_numbers);
  const bool needs_all = prepared != &pruned_ ||
                         !std::ranges::all_of(pruned_.plan.trees.view(), &Plan::Tree::is_planned);
  for (size_t i = 0; i < input_varies_.size(); ++i) {
    if (needs_all || input_varies_[i]) block_->fill(i, request.rows, first, count);
  }
  sums_.start(request, first, count);
  for (size_t tree = 0; tree < request.tree_count;) {
    const TreeRange run{tree, prepared ? planned_run(prepared->plan, tree, request.tree_count) : 0};
    if (run.count) {
      Branches branches[kTreesAdded];
      model_.kernels.sweep(prepared->plan, run, *block_, count, branches);
      sums_.add_branches(run, prepared->plan, prepared->values.data(), branches);
      tree += run.count;
    } else {
      u32 leaves[kMaxBlockRows];
      model_.kernels.descend_block(model_.ensemble, tree, *block_, count, leaves);
      sums_.add_leaves(tree++, leaves);
    }
  }
  sums_.finish();
}

template class Worker<float>;
template class Worker<double>;

}  // namespace bitmill::forest
