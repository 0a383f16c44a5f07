#include "forest/symmetric_trees.h"

#include "forest/bins.h"

namespace bitmill::forest {
namespace {

using ByteTests = SymmetricTrees::ByteTests;

std::optional<ByteTests> byte_tests(const SymmetricTrees& trees, u32 numeric_end) {
  if (trees.depth > 8) return {};
  ByteTests found;
  for (size_t at = 0; at < trees.places.size(); ++at) {
    const Test test{trees.places[at], trees.bounds[at]};
    const size_t place = std::ranges::find(found.slots, test.slot()) - found.slots.begin();
    if (place == ByteTests::kMostTables * ByteTests::kTableSize || test.shift() ||
        !Bins::fits_bytes(test.slot(), test.bound, numeric_end))
      return {};
    if (place == found.slots.size()) found.slots.push_back(test.slot());
    const size_t index = place / ByteTests::kTableSize * trees.places.size() + at;
    if (index >= found.places.size())
      found.places.resize(found.places.size() + trees.places.size(), 255);
    found.places[index] = place % ByteTests::kTableSize;
    found.bounds.push_back(Bins::to_byte(test.bound));
  }
  return found;
}

}  // namespace

std::optional<SymmetricTrees> SymmetricTrees::of(const Trees& trees, u32 numeric_end) {
  size_t depth = 0;
  for (size_t tree = 0; tree < trees.count(); ++tree) {
    const size_t size = trees.nodes_of(tree).size();
    if (!std::has_single_bit(size + 1)) return {};
    depth = std::max<size_t>(depth, std::bit_width(size) - 1);
  }

  const size_t stride = trees.count() + 64;  // kernels read whole vectors of trees
  const std::vector<u32> by_level(depth * stride), by_tree(stride);
  SymmetricTrees found{depth, stride, by_level, by_level, by_tree, by_tree, {}};
  for (size_t tree = 0; tree < trees.count(); ++tree) {
    const std::span<const Node> nodes = trees.nodes_of(tree);
    const std::span<const Node> leaves = nodes.subspan(nodes.size() / 2);
    size_t level = depth - std::countr_zero(leaves.size());
    for (size_t width = 1; width < leaves.size(); width *= 2, ++level) {
      const Test test = nodes[width - 1].test;
      for (const Node& node : nodes.subspan(width - 1, width)) {
        if (node.is_leaf() || node.test != test) return {};
      }
      found.places[level * stride + tree] = test.place;
      found.bounds[level * stride + tree] = test.bound;
    }

    u32& first_leaf = found.first_leaves[tree] = leaves[0].test.bound;
    for (const Node& leaf : leaves) first_leaf = std::min(first_leaf, leaf.test.bound);
    found.flips[tree] = leaves[0].test.bound - first_leaf;
    for (u32 position = 0; position < leaves.size(); ++position) {
      if (leaves[position].test.bound != found.leaf(tree, position)) return {};
    }
  }
  found.bytes = byte_tests(found, numeric_end);
  return found;
}

}  // namespace bitmill::forest
