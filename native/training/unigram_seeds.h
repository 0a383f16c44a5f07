#pragma once

#include <set>

#include "core/parallel.h"
#include "training/unigram_lattice.h"

namespace bitmill::training {

struct SeedRules {
  u32 longest;  // in characters
  // Longer substrings must occur twice, and not always beside the same character.
  u32 all_up_to;
  std::set<std::u32string, std::less<>> reserved;  // pieces only if they are single characters
};

// Makes the characters, and the substrings that the rules allow, the lattice's pieces. Returns how
// often each occurs.
std::vector<u64> seed_pieces(Lattice& lattice, const SeedRules& rules, size_t threads, Poll poll);

}  // namespace bitmill::training
