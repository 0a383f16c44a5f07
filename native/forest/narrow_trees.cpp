#include "forest/narrow_trees.h"

namespace bitmill::forest {

std::optional<NarrowTrees> NarrowTrees::of(const Trees& trees, u32 numeric_end, u32 slot_count) {
  u32 distances = 0;
  for (size_t at = 0; at < trees.nodes.size(); ++at) distances |= trees.nodes[at].left - at;
  const u32 slot_shift = std::bit_width(distances);
  const u32 payload_shift = slot_shift + std::bit_width(slot_count);
  const bool has_categories = numeric_end < slot_count;
  if (payload_shift + 5 * has_categories >= 32) return {};

  NarrowTrees narrow{{}, {}, slot_shift, payload_shift, numeric_end, has_categories};
  u32* const packed = narrow.nodes.room(trees.nodes.size());
  const u64 ones = (u64{32} << payload_shift) - 1;  // below a categorical bound's top bits
  for (size_t tree = 0; tree < trees.count(); ++tree) {
    u32 first_leaf = ~u32{0}, at = trees.roots[tree];
    for (const Node& node : trees.nodes_of(tree))
      first_leaf = std::min(first_leaf, node.is_leaf() ? node.test.bound : first_leaf);
    narrow.first_leaves.push_back(first_leaf);

    for (const Node& node : trees.nodes_of(tree)) {
      const Test test = node.test;
      u64 payload = test.bound - (node.is_leaf() ? first_leaf : 0);
      if (test.slot() >= numeric_end) {
        if ((test.bound & ones) != ones) return {};
        payload = (test.bound & ~ones) >> payload_shift | test.shift();
      }
      if (payload << payload_shift >> 32) return {};
      packed[at] = payload << payload_shift | test.slot() << slot_shift | (node.left - at);
      ++at;
    }
  }
  return narrow;
}

}  // namespace bitmill::forest
