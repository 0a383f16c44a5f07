// What each step costs in this instruction set, fitted to `python -m bench.forest ways`.
#pragma once

#include "core/simd/look_ups.h"
#include "forest/costs.h"

BITMILL_KERNEL_BEGIN
namespace ways {

inline constexpr forest::Prices kPrices{.sweep_rows = simd::ByteLanes::kRows,
                                        .row_level = 1,
                                        .block_level = 1,
                                        .wide_level = 1.5,
                                        .symmetric_level = 0.1,
                                        .party = 2,
                                        .visit = 3,
                                        .byte_step = 0.4,
                                        .word_step = 1.2,
                                        .addition = 0.4,
                                        .branch_addition = 0.1};

}  // namespace ways
BITMILL_KERNEL_END
