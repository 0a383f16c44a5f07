#pragma once

#include <array>
#include <optional>

#include "forest/block_sums.h"

namespace bitmill::forest {

// How many rows were scored in each way.
using RowsByWay = std::array<u64, kWayCount>;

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
    Buffer<Sum> values;  // of the plan's leaves, by output and leaf
  };

  std::optional<Way> way_for_group(const Request<Sum>& request, size_t first, size_t count,
                                   bool is_alone);
  void score_group(const Request<Sum>& request, size_t first, size_t count, Way way);
  void score_unrelated(const Request<Sum>& request, size_t first, size_t count);
  void score_row(const Request<Sum>& request, size_t row);
  void add_to_row(const Request<Sum>& request, size_t row, TreeRange range, const u32* leaves);
  void divide_block(const Request<Sum>& request, size_t first, size_t count);
  void score_block(const Request<Sum>& request, size_t first, size_t count,
                   const Prepared* prepared);
  size_t planned_run(const Plan& plan, size_t first, size_t tree_count) const;
  void prepare(size_t tree_count, Prepared& prepared);
  Shared shared() const { return {one_row_, slot_varies_.data()}; }

  const Model<Sum>& model_;
  Bins one_row_;
  std::optional<Bins> divided_, block_;
  std::vector<u8> input_varies_, slot_varies_;
  Prepared pruned_;
  std::optional<Prepared> whole_;
  Buffer<u8> scratch_;
  BlockSums<Sum> sums_;
  RowsByWay done_;
};

}  // namespace bitmill::forest
