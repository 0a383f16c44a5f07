#include "tokenizer/kernels.h"

#include "core/errors.h"
#include "core/simd/instruction_sets.h"

namespace bitmill {

namespace portable {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}

const Kernels& Kernels::of(const std::string& instruction_set) {
  if (std::ranges::count(instruction_sets(), instruction_set) == 0) {
    throw InputError("this CPU cannot run " + instruction_set + " kernels");
  }
#ifdef BITMILL_HAS_AVX2
  if (instruction_set == "avx2") return avx2::kKernels;
#endif
  return portable::kKernels;
}

}  // namespace bitmill
