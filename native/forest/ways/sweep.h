// Applies each step of a Plan to a block of rows.
#pragma once

#include "forest/ways/nodes.h"

BITMILL_KERNEL_BEGIN
namespace ways {

using simd::ByteLanes;

template <bool IsSymmetric, class Mask>
void take_step(ByteLanes& branches, u32 number, const Plan::Step& step, const Mask& going_right) {
  if constexpr (IsSymmetric) {
    branches.set(1 << number, going_right);
  } else {
    branches.replace(step.branch, number + 1, going_right);
  }
}

template <bool IsSymmetric, size_t Rows>
void sweep_rows(std::span<const Plan::Step> steps, const Bins& bins, u8* to) {
  constexpr size_t kWidth = ByteLanes::kRows, kVectors = (Rows + kWidth - 1) / kWidth;
  const size_t stride = bins.stride(), capacity = bins.capacity();
  const u32 numeric_end = bins.numeric_end();
  ByteLanes branches[kVectors];
  for (u32 number = 0; number < steps.size(); ++number) {
    const Plan::Step step = steps[number];
    const u32 slot = step.test.slot(), shift = step.test.shift(), bound = step.test.bound;
    if (Bins::fits_bytes(slot, bound, numeric_end)) {
      const i8* const bytes = bins.bytes() + slot * capacity;
#pragma GCC unroll 8
      for (size_t i = 0; i < kVectors; ++i)
        take_step<IsSymmetric>(branches[i], number, step,
                               ByteLanes::above(bytes + kWidth * i, bound - 128));
    } else {
      const u32* const words = bins.words() + slot * stride;
#pragma GCC unroll 8
      for (size_t i = 0; i < kVectors; ++i)
        take_step<IsSymmetric>(branches[i], number, step,
                               ByteLanes::above(words + kWidth * i, shift, bound));
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kVectors; ++i) branches[i].store(to + kWidth * i);
}

template <bool IsSymmetric, size_t Rows>
void sweep_trees(const Plan& plan, TreeRange range, const Bins& bins, Branches* branches) {
  for (const Plan::Tree& tree : plan.trees.view().subspan(range.first, range.count))
    sweep_rows<IsSymmetric, Rows>(plan.steps.view().subspan(tree.first_step, tree.step_count), bins,
                                  *branches++);
}

template <bool IsSymmetric>
auto sweep_for(size_t rows) {
  static_assert(kMaxBlockRows == 256);
  return rows <= 32    ? sweep_trees<IsSymmetric, 32>
         : rows <= 64  ? sweep_trees<IsSymmetric, 64>
         : rows <= 128 ? sweep_trees<IsSymmetric, 128>
                       : sweep_trees<IsSymmetric, 256>;
}

inline void sweep(const Plan& plan, TreeRange range, const Bins& bins, size_t rows,
                  Branches* branches) {
  (plan.is_symmetric ? sweep_for<true>(rows) : sweep_for<false>(rows))(plan, range, bins, branches);
}

}  // namespace ways
BITMILL_KERNEL_END
