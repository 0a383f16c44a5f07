// The loops over all members of one feature's category sets, for compiler/categories.py.
#pragma once

#include <vector>

#include "core/types.h"

namespace bitmill::forest {

// A set may list its codes in any order, and more than once.
struct Sets {
  std::span<const u32> starts, codes;
  size_t code_count;

  size_t size() const { return starts.size() - 1; }
  std::span<const u32> operator[](size_t set) const {
    return codes.subspan(starts[set], starts[set + 1] - starts[set]);
  }
};

// The chain and the rank of each set. A set contains those of lower rank in its chain, and equal
// sets have the same chain and rank.
struct Chains {
  std::vector<u32> chains, ranks;
};

// A set tries at most `attempts` chains before it starts its own.
Chains find_chains(const Sets& sets, size_t attempts);

// Distinct sets, in the order of their slots.
struct PlacedSets {
  std::span<const u32> sets, slots;
};

// Calls `visit(code, index, is_new)` for each code of each placed set. `is_new` says that no
// earlier set of that slot has the code.
template <class Visit>
void for_each_member(const Sets& sets, const PlacedSets& placed, Visit visit) {
  std::vector<u32> seen_until(sets.code_count, 0);
  for (u32 index = 0, slot_start = 0; index < placed.sets.size(); ++index) {
    if (placed.slots[index] != placed.slots[slot_start]) slot_start = index;
    for (const u32 code : sets[placed.sets[index]]) {
      if (seen_until[code] <= index) visit(code, index, seen_until[code] <= slot_start);
      seen_until[code] = index + 1;
    }
  }
}

}  // namespace bitmill::forest
