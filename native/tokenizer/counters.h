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
    kMisses,
    kLockstepWords,
    kLongWords,
    kFragileWords,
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
      "misses",
      "lockstep_words",
      "long_words",
      "fragile_words",
  };

  u64& operator[](Kind kind) { return values[kind]; }

  std::array<u64, kKinds> values{};
};

}  // namespace bitmill
