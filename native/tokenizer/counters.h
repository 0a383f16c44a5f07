#pragma once

#include <array>

#include "core/types.h"

namespace bitmill {

// How often each path has run, so that tests and profiles can tell which ones a text takes.
struct Counters {
  enum Kind {
    kWindows,
    kBitstreamBytes,
    kAutomatonBytes,
    kBacktrackingBytes,
    kRewrittenWindows,
    kCuts,
    kPieces,
    kColdPieces,
    kMisses,
    kLockstepWords,
    kLongWords,
    kFragileWords,
    kParallelNanoseconds,  // of batch calls; the rest of their time is serial
    kKinds,
  };

  static constexpr std::array<const char*, kKinds> kNames{
      "windows",
      "bitstream_bytes",
      "automaton_bytes",
      "backtracking_bytes",
      "rewritten_windows",
      "cuts",
      "pieces",
      "cold_pieces",
      "misses",
      "lockstep_words",
      "long_words",
      "fragile_words",
      "parallel_nanoseconds",
  };

  u64& operator[](Kind kind) { return values[kind]; }

  std::array<u64, kKinds> values{};
};

}  // namespace bitmill
