// Reads each form of node in the same way. `V` is one number, or a vector of them.
#pragma once

#include "core/simd/look_ups.h"
#include "forest/kernels.h"

BITMILL_KERNEL_BEGIN
namespace ways {

using namespace forest;

// A leaf has a distance of 0, and its number for a bound. It never goes right.
template <class V>
struct Split {
  V slot, shift, bound;
  V distance;  // to the left child

  auto is_leaf() const { return distance == 0; }
  auto goes_right(V word) const { return word << shift > bound; }

  // Summed in this order, the comparison's carry is added in one instruction.
  u32 child(u32 node, u32 word) const { return simd::scalar(node + distance) + goes_right(word); }
};

class WideReader {
 public:
  static constexpr bool kReadsVectors = false;

  explicit WideReader(const Trees& trees) : nodes_(trees.nodes.data()) {}

  Split<u32> operator[](u32 at) const {
    const auto [test, left] = nodes_[at];
    return {test.slot(), test.shift(), test.bound, left - at};
  }

  u32 first_leaf(size_t) const { return 0; }
  void fetch(u32 at) const { prefetch(nodes_ + at); }

 private:
  const Node* nodes_;
};

template <bool HasCategories>
class NarrowReader {
 public:
  static constexpr bool kReadsVectors = true;

  explicit NarrowReader(const NarrowTrees& trees)
      : nodes_(trees.nodes.data()),
        first_leaves_(trees.first_leaves.data()),
        slot_shift_(trees.slot_shift),
        payload_shift_(trees.payload_shift),
        distance_mask_((1u << slot_shift_) - 1),
        slot_mask_((1u << (payload_shift_ - slot_shift_)) - 1),
        numeric_end_(trees.numeric_end) {}

  template <class V>
  Split<V> operator[](V at) const {
    const V node = simd::gather(nodes_, at);
    const V slot = node >> slot_shift_ & slot_mask_, payload = node >> payload_shift_;
    if constexpr (!HasCategories) return {slot, V{}, payload, node & distance_mask_};
    const V ones = V{} - ((numeric_end_ - 1 - slot) >> 31);  // if the split is categorical
    const V bound = ((node | ((32u << payload_shift_) - 1)) & ones) | (payload & ~ones);
    return {slot, payload & 31 & ones, bound, node & distance_mask_};
  }

  // A leaf's number counts from this one.
  u32 first_leaf(size_t tree) const { return first_leaves_[tree]; }
  void fetch(u32 at) const { prefetch(nodes_ + at); }

 private:
  const u32 *nodes_, *first_leaves_;
  u32 slot_shift_, payload_shift_, distance_mask_, slot_mask_, numeric_end_;
};

// Calls `use` with a reader of the smallest nodes that the trees have.
template <class Use>
void with_reader(const Ensemble& ensemble, Use use) {
  if (!ensemble.narrow) return use(WideReader(ensemble.trees));
  if (ensemble.narrow->has_categories) return use(NarrowReader<true>(*ensemble.narrow));
  use(NarrowReader<false>(*ensemble.narrow));
}

}  // namespace ways
BITMILL_KERNEL_END
