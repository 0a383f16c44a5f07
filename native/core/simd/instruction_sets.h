#pragma once

#include <string>
#include <vector>

namespace bitmill {

// The instruction sets that this build has kernels for and this CPU runs, fastest first.
inline std::vector<std::string> instruction_sets() {
  std::vector<std::string> sets;
#ifdef BITMILL_HAS_AVX2
  // Every CPU with these also has POPCNT and LZCNT.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2")) {
    sets.emplace_back("avx2");
  }
#endif
  sets.emplace_back("portable");
  return sets;
}

}  // namespace bitmill
