// What this machine and the environment allow, as in runtime.py.
#pragma once

#include <string>

namespace bitmill::c {

// BITMILL_SIMD, or else the widest that this CPU runs.
std::string instruction_set();

// `requested`, or if that is 0 BITMILL_THREADS, or else the number of usable CPUs.
std::size_t thread_count(std::size_t requested);

}  // namespace bitmill::c
