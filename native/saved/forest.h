#pragma once

#include <optional>

#include "core/simd/instruction_sets.h"
#include "forest/scorer.h"
#include "saved/file.h"

namespace bitmill::saved {

// Scores rows with an image that `Forest.save` wrote. Any number of threads may use it at once.
class Forest {
 public:
  static constexpr u64 kTablesVersion = 2;  // as in forest/compiled.py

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

  // A view of a row-major matrix, which still lacks its groups.
  static forest::Rows rows_of(const double* values, size_t row_count, size_t column_count);

  // Writes each row's outputs.
  void score(const forest::Rows& rows, bool raw, size_t threads, double* scores) const;

 private:
  // Exactly one is set, depending on the model's precision.
  std::optional<forest::Scorer<float>> floats_;
  std::optional<forest::Scorer<double>> doubles_;
};

}  // namespace bitmill::saved
