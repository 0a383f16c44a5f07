#pragma once

#include "core/image.h"

namespace bitmill::forest {

// Turns the sums of the leaves into scores (forest/compiler/output.py). The enums are numbered as
// those of forest/spec.py are ordered.
class Output {
 public:
  enum class Average { kNever, kAlways, kUnlessRaw };
  enum class Link {
    kIdentity,
    kSigmoid,
    kCappedSigmoid,
    kSoftmax,
    kPairwiseSoftmax,
    kExp,
    kExpMinusOne,
    kSoftplus,
    kSignedSquare,
    kStep,
    kSorted,
    kSoftplusGaps,
    kMeanAndVariance,
  };

  Output(const Image& tables, size_t output_count, size_t all_trees, size_t leaf_width);

  // How many trees are used unless a caller asks for another number.
  size_t usual_tree_count() const { return usual_tree_count_; }

  // Averages, offsets and links whole rows of sums over `tree_count` trees, in place.
  template <class Sum>
  void finish(std::span<Sum> sums, size_t tree_count, bool raw) const;

 private:
  template <class Sum>
  void link(std::span<Sum> scores) const;

  size_t width_, leaf_width_, usual_tree_count_;
  Average average_;
  std::span<const double> offsets_;  // by output, if there are any
  Link link_;
  double slope_;  // of a sigmoid
};

}  // namespace bitmill::forest
