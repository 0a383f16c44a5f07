#pragma once

#include <set>

#include "core/parallel.h"
#include "training/unigram_lattice.h"

namespace bitmill::training {

struct SeedRules {
  u32 longest;  // in characters
  // Otherwise a substring must occur twice, and not always beside the same character.
  bool every_substring;
  std::set<std::u32string, std::less<>> reserved;  // pieces only if they are single characters
};

// Makes the characters, and the substrings that the rules allow, the lattice's pieces. Returns how
// often each occurs.
std::vector<u64> seed_pieces(Lattice& lattice, const SeedRules& rules, size_t threads, Poll poll);

}  // namespace bitmill::training
