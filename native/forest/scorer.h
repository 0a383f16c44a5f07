#pragma once

#include <atomic>

#include "core/parallel.h"
#include "core/pool.h"
#include "forest/counters.h"
#include "forest/output.h"
#include "forest/scaling.h"
#include "forest/worker.h"

namespace bitmill::forest {

// Shares rows among threads. Any number of callers may use it at once.
template <class Sum>
class Scorer {
 public:
  Scorer(const Image& image, const std::string& instruction_set)
      : model_(image, instruction_set),
        counters_(image.section("counters"), model_.tables.column_count),
        scaling_(image.section("scaling"), output_count()),
        output_(image.section("output"), output_count(), model_.trees.roots.size(),
                model_.trees.leaf_width) {}

  size_t output_count() const { return model_.start.size(); }
  size_t column_count() const { return counters_.feature_count; }
  size_t usual_tree_count() const { return output_.usual_tree_count(); }
  const Ensemble& ensemble() const { return model_.ensemble; }
  u64 rows_scored(Way way) const {
    u64 sum = 0;
    for (const Tally& tally : tallies_) sum += tally.rows[static_cast<size_t>(way)];
    return sum;
  }

  void score(const Request<Sum>& request, size_t threads, Poll poll) const {
    const Rows& rows = request.rows;
    if (rows.columns.size() != column_count() || request.tree_count > model_.trees.roots.size() ||
        !std::ranges::is_sorted(rows.group_ends) ||
        (rows.group_ends.empty() ? 0 : rows.group_ends.back()) != rows.count) {
      throw InputError("the rows do not fit the model's tables");
    }
    const size_t size = task_rows(request, threads);
    if (rows.count <= size) return run(request, 0, rows.count);
    const auto task = [&](size_t index, size_t) {
      run(request, boundary(rows, index * size, size), boundary(rows, (index + 1) * size, size));
    };
    run_in_parallel((rows.count + size - 1) / size, threads, task, poll);
  }

 private:
  // Threads count apart, since one row takes little longer than fetching a line from another CPU.
  struct alignas(128) Tally {
    std::array<std::atomic<u64>, std::tuple_size_v<RowsByWay>> rows{};
  };

  // The number of rows in a task. Each task repeats the pruning, and must be worth waking a thread.
  size_t task_rows(const Request<Sum>& request, size_t threads) const {
    const size_t most_blocks = counters_.lookups.empty() ? 16 : 4;  // whose columns stay in cache
    constexpr size_t kLeastRowsTimesTrees = 1 << 18;
    const size_t block = model_.block_rows;
    const size_t rows = std::max(request.rows.count / std::max<size_t>(threads, 1),
                                 kLeastRowsTimesTrees / (request.tree_count + 1));
    return std::clamp<size_t>((rows + block - 1) / block, 1, most_blocks) * block;
  }

  // Moves a task's boundary from `row` to the end of its group, if that is near.
  static size_t boundary(const Rows& rows, size_t row, size_t task_rows) {
    if (row == 0 || row >= rows.count) return std::min(row, rows.count);
    const size_t end = *std::ranges::lower_bound(rows.group_ends, row);
    return end - row < task_rows / 2 ? end : row;
  }

  void run(const Request<Sum>& request, size_t first, size_t last) const {
    if (counters_.lookups.empty() || first == last) return run_trees(request, first, last);
    const auto columns = counter_columns_.borrow_or_make(&counters_);
    const Rows& rows = columns->add_to(request.rows, first, last);
    run_trees({rows, request.tree_count, request.way, request.scores, request.raw, request.leaves},
              first, last);
  }

  void run_trees(const Request<Sum>& request, size_t first, size_t last) const {
    const RowsByWay done = workers_.borrow_or_make(&model_)->score(request, first, last);
    if (request.scores) {
      scaling_.apply(request.scores, first, last);
      const std::span sums(request.scores + first * output_count(),
                           (last - first) * output_count());
      output_.finish(sums, request.tree_count, request.raw);
    }
    Tally& tally = tallies_[thread_number() % tallies_.size()];
    for (size_t way = 0; way < done.size(); ++way) {
      if (done[way]) tally.rows[way].fetch_add(done[way], std::memory_order_relaxed);
    }
  }

  Model<Sum> model_;
  Counters counters_;
  Scaling scaling_;
  Output output_;
  mutable Pool<CounterColumns> counter_columns_;
  mutable Pool<Worker<Sum>> workers_;
  mutable std::vector<Tally> tallies_ = std::vector<Tally>(32);
};

}  // namespace bitmill::forest
