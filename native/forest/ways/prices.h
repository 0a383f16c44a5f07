// What each step costs in this instruction set. `python -m bench.forest ways` shows how well the
// prices choose. AVX-512's were fitted on Emerald Rapids, and AVX2's and the portable ones on
// Zen 3. NEON has AVX2's.
#pragma once

#include "core/simd/look_ups.h"
#include "forest/costs.h"

namespace bitmill::BITMILL_ISA::ways {

inline constexpr bool kGathers = simd::kIndices > 1, kHasVectors = simd::kLanes > 1;

inline constexpr forest::Prices kPrices{.sweep_rows = simd::ByteLanes::kRows,
                                        .row_level = kGathers ? 0.75 : 1.6,
                                        .block_level = kGathers ? 0.5 : 1.15,
                                        .gather_wait = kGathers ? 37 : 0,
                                        .wide_level = 2,
                                        .symmetric_level = kGathers ? 0.25 : 0.9,
                                        .party = kHasVectors ? 2.5 : 7,
                                        .visit = 3.7,
                                        .byte_step = kHasVectors ? 0.46 : 0.9,
                                        .word_step = kHasVectors ? 1.4 : 4,
                                        .addition = 0.6,
                                        .branch_addition = kGathers ? 0.15 : 0.35};

}  // namespace bitmill::BITMILL_ISA::ways
