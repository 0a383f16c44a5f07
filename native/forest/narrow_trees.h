#pragma once

#include <optional>
#include <vector>

#include "core/buffer.h"
#include "forest/trees.h"

namespace bitmill::forest {

// The trees again, with nodes of 4 bytes under the same indices. Each model has its own widths:
//
//                       | payload, in all bits that remain          | slot | distance |
//   numeric split         the bound                                          to the left child
//   categorical split     the bound's top bits, and 5 of the shift
//   leaf                  its number, from the tree's first           0      0
//
// The rest of a categorical bound is all ones (rank_tables.h).
struct NarrowTrees {
  // There are none if a payload does not fit.
  static std::optional<NarrowTrees> of(const Trees& trees, u32 numeric_end, u32 slot_count);

  Buffer<u32> nodes;
  std::vector<u32> first_leaves;  // by tree
  u32 slot_shift, payload_shift;
  u32 numeric_end;
  bool has_categories;
};

}  // namespace bitmill::forest
