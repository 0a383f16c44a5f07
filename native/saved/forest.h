#pragma once

#include <optional>

#include "core/simd/instruction_sets.h"
#include "forest/scorer.h"
#include "saved/file.h"

namespace bitmill::saved {

// Scores rows with an image that `Forest.save` wrote. Any number of threads may use it at once.
class Forest {
 public:
  // The image is not copied. It must be aligned to 64 bytes, and must outlive this object.
  explicit Forest(Bytes image, const std::string& instruction_set = instruction_sets().front());

  size_t feature_count() const {
    return floats_ ? floats_->column_count() : doubles_->column_count();
  }
  size_t output_count() const {
    return floats_ ? floats_->output_count() : doubles_->output_count();
  }

  // Returns the raw scores, row by row, as `predict_groups(raw=True)` does. `values` is a row-major
  // matrix, with NaN for missing values and codes for categories, which for CatBoost are the
  // labels' `forest::hash_label`. `group_ends` has the index after each group's last row.
  std::vector<double> score(std::span<const double> values, std::span<const u64> group_ends,
                            size_t threads = 1) const;

 private:
  template <class Sum>
  std::vector<double> score(const forest::Scorer<Sum>& scorer, const forest::Rows& rows,
                            size_t threads) const;

  // Exactly one is set, depending on the model's precision.
  std::optional<forest::Scorer<float>> floats_;
  std::optional<forest::Scorer<double>> doubles_;
  size_t tree_count_ = 0, divisor_ = 1;
  std::span<const double> offsets_;  // by output, if there are any
};

}  // namespace bitmill::saved
