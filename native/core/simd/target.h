// A kernel file is compiled once for each instruction set, with BITMILL_ISA naming the set.
//
// No compiler flag enables the set. Only the code between BITMILL_KERNEL_BEGIN and _END may use it,
// and that code has a namespace of its own, so the linker can never pick a vector copy of a shared
// inline function. Include every header before BITMILL_KERNEL_BEGIN.
#pragma once

#define BITMILL_PRAGMA(text) _Pragma(#text)

#if defined(BITMILL_ISA_AVX2) && defined(__clang__)
#define BITMILL_TARGET_PUSH                                                                  \
  BITMILL_PRAGMA(clang attribute push(__attribute__((target("avx2,bmi,bmi2,popcnt,lzcnt"))), \
                                      apply_to = function))
#define BITMILL_TARGET_POP BITMILL_PRAGMA(clang attribute pop)
#elif defined(BITMILL_ISA_AVX2)
#define BITMILL_TARGET_PUSH \
  BITMILL_PRAGMA(GCC push_options) BITMILL_PRAGMA(GCC target("avx2,bmi,bmi2,popcnt,lzcnt"))
#define BITMILL_TARGET_POP BITMILL_PRAGMA(GCC pop_options)
#else
#define BITMILL_TARGET_PUSH
#define BITMILL_TARGET_POP
#endif

#define BITMILL_KERNEL_BEGIN BITMILL_TARGET_PUSH namespace bitmill::BITMILL_ISA {
#define BITMILL_KERNEL_END \
  }                        \
  BITMILL_TARGET_POP
