#pragma once

#include <vector>

#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// What lies around each place inside an entry at which a character begins. Each is a table of bits,
// with the indices by which model/cuts.h reads it.
struct Joints {
  std::vector<u64> whole;    // the entry holds both characters, and this is their hash
  std::vector<u64> partial;  // it holds a part of one
  std::vector<u64> ascii;    // both are ASCII
};

struct JointHash {
  u64 multiplier;
  int least_bits, most_bits;
};

// `only_wide` leaves out the places that cannot lie between two three-byte characters.
Joints find_joints(Entries entries, bool only_wide, JointHash hash);

}  // namespace bitmill
