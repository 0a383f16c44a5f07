#include "forest/trees.h"

namespace bitmill::forest {

Trees::Trees(const Image& image, const RankTables& tables, size_t output_count)
    : nodes(image.array<Node>("nodes")),
      roots(image.array<u32>("roots")),
      outputs(image.array<u32>("outputs", roots.size())),
      leaf_count(image.scalar<u32>("leaf_count")),
      leaf_width(image.scalar("leaf_width", output_count)) {
  bool sound = std::ranges::is_sorted(roots) && (roots.empty() || roots.back() < nodes.size());
  for (const u32 output : outputs) sound &= output + leaf_width <= output_count;
  check_table(sound, "roots");

  for (size_t tree = 0; tree < count(); ++tree) {
    size_t at = roots[tree], next_child = at + 1;
    for (const auto [test, left] : nodes_of(tree)) {
      const bool is_leaf = (left == at) & (test.place == 0) & (test.bound < leaf_count);
      const bool is_numeric = (test.slot() > 0) & (test.shift() == 0);
      const bool is_split = (left == next_child) & (test.slot() < tables.slot_count()) &
                            (is_numeric | (test.slot() >= tables.numeric_end));
      sound &= (is_leaf | is_split) & (at++ < next_child);
      next_child += 2 * is_split;
    }
    sound &= next_child == at;
  }
  check_table(sound, "nodes");
}

}  // namespace bitmill::forest
