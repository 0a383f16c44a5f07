#include "corpus/json_lines.h"

#include "core/simd/instruction_sets.h"

namespace bitmill {

BITMILL_DECLARE_FOR_EACH_SET(corpus::Kernels, kCorpusKernels)

const corpus::Kernels& corpus::Kernels::of(const std::string& instruction_set) {
  return BITMILL_OF_SET(instruction_set, kCorpusKernels);
}

}  // namespace bitmill
