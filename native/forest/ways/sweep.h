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

template <bool IsSymmetric>
void sweep_steps(std::span<const Plan::Step> steps, const Bins& bins, size_t rows, u8* branches) {
  static_assert(kMaxBlockRows == 256);
  if (rows <= 32) return sweep_rows<IsSymmetric, 32>(steps, bins, branches);
  if (rows <= 64) return sweep_rows<IsSymmetric, 64>(steps, bins, branches);
  if (rows <= 128) return sweep_rows<IsSymmetric, 128>(steps, bins, branches);
  sweep_rows<IsSymmetric, 256>(steps, bins, branches);
}

inline void sweep(const Plan& plan, size_t tree, const Bins& bins, size_t rows, u8* branches) {
  const auto steps =
      plan.steps.view().subspan(plan.trees[tree].first_step, plan.trees[tree].step_count);
  (plan.is_symmetric ? sweep_steps<true> : sweep_steps<false>)(steps, bins, rows, branches);
}

}  // namespace ways
BITMILL_KERNEL_END
