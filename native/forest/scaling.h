#pragma once

#include "core/image.h"

namespace bitmill::forest {

// A factor and a bias for the sums of the leaves. Most models have none.
class Scaling {
 public:
  Scaling(const Image& tables, size_t output_count) {
    if (tables.empty()) return;
    factor_ = tables.real("factor");
    biases_ = tables.array<double>("biases", output_count);
  }

  template <class Sum>
  void apply(Sum* scores, size_t first_row, size_t last_row) const {
    const size_t width = biases_.size();
    for (size_t output = 0; output < width; ++output) {
      for (size_t row = first_row; row < last_row; ++row) {
        Sum& score = scores[row * width + output];
        score = static_cast<Sum>(score * factor_ + biases_[output]);
      }
    }
  }

 private:
  double factor_ = 1;
  std::span<const double> biases_;  // by output
};

}  // namespace bitmill::forest
