// A kernel file is compiled once for each instruction set, with BITMILL_ISA naming the set.
//
// No compiler flag enables the set. Only the code between BITMILL_KERNEL_BEGIN and _END may use it,
// and that code has a namespace of its own, so the linker can never pick a vector copy of a shared
// inline function. Include every header before BITMILL_KERNEL_BEGIN.
#pragma once

#if defined(BITMILL_ISA_AVX512) && !defined(BITMILL_OVER_SIMDE)
#define BITMILL_FEATURES "avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt,lzcnt"
#elif defined(BITMILL_ISA_AVX2)
#define BITMILL_FEATURES "avx2,bmi,bmi2,popcnt,lzcnt"
#endif

#define BITMILL_QUOTED(text) #text
#define BITMILL_PRAGMA(text) _Pragma(BITMILL_QUOTED(text))

#if defined(BITMILL_FEATURES) && defined(__clang__)
#define BITMILL_TARGET_PUSH \
  BITMILL_PRAGMA(           \
      clang attribute push(__attribute__((target(BITMILL_FEATURES))), apply_to = function))
#define BITMILL_TARGET_POP BITMILL_PRAGMA(clang attribute pop)
#elif defined(BITMILL_FEATURES)
#define BITMILL_TARGET_PUSH \
  BITMILL_PRAGMA(GCC push_options) BITMILL_PRAGMA(GCC target(BITMILL_FEATURES))
#define BITMILL_TARGET_POP BITMILL_PRAGMA(GCC pop_options)
#else
#define BITMILL_TARGET_PUSH
#define BITMILL_TARGET_POP
#endif

#define BITMILL_KERNEL_BEGIN BITMILL_TARGET_PUSH namespace bitmill::BITMILL_ISA {
#define BITMILL_KERNEL_END \
  }                        \
  BITMILL_TARGET_POP
