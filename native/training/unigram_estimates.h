// What a unigram model says of its own pieces. Each piece's probability must be at least 2^-100.
#pragma once

#include "core/parallel.h"
#include "training/unigram_lattice.h"

namespace bitmill::training {

// How often each piece is used, on average over all spellings of the corpus. The sums are in fixed
// point, so they depend neither on the threads nor on the order of the words.
std::vector<double> expected_counts(const Lattice& lattice, std::span<const double> probabilities,
                                    size_t threads, Poll poll);

// For each piece, the number of pieces in its likeliest other spelling, or 0 if it has none.
// `scores` are log probabilities.
std::vector<u32> replacement_sizes(const Lattice& lattice, std::span<const double> scores,
                                   size_t threads, Poll poll);

}  // namespace bitmill::training
