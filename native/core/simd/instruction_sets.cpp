// Asks the CPU itself: __builtin_cpu_supports needs a library that clang-cl does not link.
#include "core/simd/instruction_sets.h"

#include "core/types.h"

#ifdef BITMILL_HAS_AVX2

namespace bitmill {
namespace {

struct CpuLeaf {
  u32 a, b, c, d;
};

CpuLeaf cpuid(u32 leaf) {
  CpuLeaf got;
  asm volatile("cpuid" : "=a"(got.a), "=b"(got.b), "=c"(got.c), "=d"(got.d) : "a"(leaf), "c"(0));
  return got;
}

u32 saved_registers() {
  u32 low;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool has_bits(u32 word, u32 bits) { return (word & bits) == bits; }

}  // namespace

bool runs_avx2() {
  constexpr u32 kPopcnt = 1 << 23, kXgetbv = 1 << 27, kAvx = 1 << 28, kLzcnt = 1 << 5;
  constexpr u32 kBmi = 1 << 3, kAvx2 = 1 << 5, kBmi2 = 1 << 8, kXmmAndYmm = 0b110;
  static const bool runs = cpuid(0).a >= 7 && has_bits(cpuid(1).c, kPopcnt | kXgetbv | kAvx) &&
                           has_bits(cpuid(7).b, kBmi | kAvx2 | kBmi2) &&
                           has_bits(cpuid(0x8000'0001).c, kLzcnt) &&
                           has_bits(saved_registers(), kXmmAndYmm);
  return runs;
}

bool runs_avx512() {
#ifdef BITMILL_HAS_SIMDE
  return runs_avx2();
#else
  constexpr u32 kF = 1 << 16, kDq = 1 << 17, kBw = 1 << 30, kVl = 1u << 31;
  constexpr u32 kMasksAndZmm = 0b1110'0000;
  static const bool runs = runs_avx2() && has_bits(cpuid(7).b, kF | kDq | kBw | kVl) &&
                           has_bits(saved_registers(), kMasksAndZmm);
  return runs;
#endif
}

}  // namespace bitmill

#endif
