#include "tokenizer/kernels.h"

#include "core/simd/instruction_sets.h"

namespace bitmill {

BITMILL_DECLARE_FOR_EACH_SET(Kernels, kKernels)

const Kernels& Kernels::of(const std::string& instruction_set) {
  return BITMILL_OF_SET(instruction_set, kKernels);
}

}  // namespace bitmill
