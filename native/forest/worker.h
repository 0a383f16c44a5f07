#pragma once

#include <array>
#include <optional>

#include "forest/model.h"

namespace bitmill::forest {

// How many rows were scored in each way.
using RowsByWay = std::array<u64, static_cast<size_t>(Way::kCheapest)>;

template <class Sum>
struct Request {
  const Rows& rows;
  size_t tree_count;  // only this many of the first trees are used
  Way way;
  Sum* scores;  // by row and output
};

// Scores rows on one thread, and owns that thread's scratch memory.
template <class Sum>
class Worker {
 public:
  explicit Worker(const Model<Sum>* model);

  // Scores the rows from `first` to `last`.
  RowsByWay score(const Request<Sum>& request, size_t first, size_t last);

 private:
  struct Prepared {
    Plan plan;
    Buffer<Sum> values;  // of the plan's leaves
  };

  bool is_worth_pruning(const Request<Sum>& request, size_t first, size_t count, bool is_alone);
  void score_group(const Request<Sum>& request, size_t first, size_t count);
  void score_unrelated(const Request<Sum>& request, size_t first, size_t count);
  void score_row(const Request<Sum>& request, size_t row);
  void score_block(const Request<Sum>& request, size_t first, size_t count,
                   const Prepared* prepared);
  void prepare(size_t tree_count, Prepared& prepared);

  const Model<Sum>& model_;
  Bins one_row_;
  std::optional<Bins> block_;
  std::vector<u8> input_varies_, slot_varies_;
  Prepared pruned_;
  std::optional<Prepared> whole_;
  Buffer<Sum> sums_;  // of a block, by output and row
  RowsByWay done_;
};

}  // namespace bitmill::forest
