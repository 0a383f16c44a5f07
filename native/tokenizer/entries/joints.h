#pragma once

#include <vector>

#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// A joint is a place inside an entry at which a character begins. These bit tables record the
// characters on both sides of each joint, and are indexed as model/cuts.h reads them.
struct Joints {
  std::vector<u64> whole;    // by the hash of both characters, if the entry holds them whole
  std::vector<u64> partial;  // for joints where the entry holds only part of a character
  std::vector<u64> ascii;    // for joints between two ASCII characters
};

struct JointHash {
  u64 multiplier;
  int least_bits, most_bits;
};

// `only_wide` leaves out the places that cannot lie between two three-byte characters.
Joints find_joints(Entries entries, bool only_wide, JointHash hash);

}  // namespace bitmill
