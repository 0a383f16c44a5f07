#include "forest/kernels.h"

#include "core/simd/instruction_sets.h"

namespace bitmill {

BITMILL_DECLARE_FOR_EACH_SET(forest::Kernels, kForestKernels)

const forest::Kernels& forest::Kernels::of(const std::string& instruction_set) {
  return BITMILL_OF_SET(instruction_set, kForestKernels);
}

}  // namespace bitmill
