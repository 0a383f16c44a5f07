#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/errors.h"

namespace bitmill {

#ifdef BITMILL_HAS_AVX2
// Whether the CPU has the set, and the system saves its registers.
bool runs_avx2();
bool runs_avx512();
#endif

// The instruction sets that this build has kernels for and this CPU runs, widest first.
inline std::vector<std::string> instruction_sets() {
  std::vector<std::string> sets;
#ifdef BITMILL_HAS_AVX2
  if (runs_avx512()) sets.emplace_back("avx512");
  if (runs_avx2()) sets.emplace_back("avx2");
#elif defined(BITMILL_HAS_NEON)
  sets.emplace_back("neon");  // every 64-bit Arm has it
#endif
  sets.emplace_back("portable");
  return sets;
}

inline const std::string& runnable(const std::string& set) {
  if (std::ranges::count(instruction_sets(), set) == 0) {
    throw InputError("this CPU cannot run " + set + " kernels");
  }
  return set;
}

}  // namespace bitmill

// Declares an engine's table of kernels, under one name, in the namespace of each instruction set.
#define BITMILL_DECLARE_FOR_EACH_SET(Type, name) \
  namespace portable {                           \
  extern const Type name;                        \
  }                                              \
  namespace avx2 {                               \
  extern const Type name;                        \
  }                                              \
  namespace avx512 {                             \
  extern const Type name;                        \
  }                                              \
  namespace neon {                               \
  extern const Type name;                        \
  }

#ifdef BITMILL_HAS_AVX2
#define BITMILL_OF_SET(set, name) \
  (runnable(set) == "avx512" ? avx512::name : set == "avx2" ? avx2::name : portable::name)
#elif defined(BITMILL_HAS_NEON)
#define BITMILL_OF_SET(set, name) (runnable(set) == "neon" ? neon::name : portable::name)
#else
#define BITMILL_OF_SET(set, name) (runnable(set), portable::name)
#endif
