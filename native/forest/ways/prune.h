// Decides the splits on a group's shared features, and makes a Plan of the others.
#pragma once

#include "forest/ways/nodes.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// Some trees are pruned together, a level at a time. Their branches are numbered in common: first
// the roots, and then one for each fork.
class Pruning {
 public:
  template <class Reader>
  void walk(const Reader nodes, std::span<const u32> roots, Shared shared) {
    const u32* const words = shared.row.words();
    Tip *level = levels_[0], *next = levels_[1];
    size_t count = roots.size(), made = roots.size();
    for (u32 tree = 0; tree < count; ++tree) level[tree] = {roots[tree], tree};
    for (; count && made <= kMostBranches; std::swap(level, next)) {
      Tip* kept = next;
      for (const Tip& tip : std::span(level, count)) {
        const u32 at = tip.node, branch = tip.branch;
        const Split<u32> split = nodes[at];
        const u32 left = at + split.distance, forks = shared.varies[split.slot];
        const u32 child = left + (split.goes_right(words[split.slot]) > forks);
        nodes.fetch(child);
        leaves_[branch] = split.bound;  // a branch's last node is its leaf
        forks_[made] = tip;
        *kept = {child, branch};
        kept += split.distance != 0;
        *kept = {left + 1, static_cast<u32>(made)};
        kept += forks;
        made += forks;
      }
      count = kept - next;
    }
    branch_count_ = made;
    unfinished_ = {level, count};
  }

  // Sorts the branches by tree.
  template <class Reader>
  void add_to(Plan& plan, const Reader nodes, TreeRange range) {
    u32 step_counts[kTreesOfGroup]{};
    for (u32 tree = 0; tree < range.count; ++tree) places_[tree] = {tree, 0};
    for (size_t branch = range.count; branch < branch_count_; ++branch) {
      const u32 tree = places_[forks_[branch].branch].tree;
      places_[branch] = {tree, ++step_counts[tree]};
    }
    for (const Tip& tip : unfinished_) step_counts[places_[tip.branch].tree] = Plan::kMaxBranches;

    Plan::Tree* const trees = plan.trees.room(range.count);
    Plan::Step* const steps = plan.steps.room(branch_count_) - plan.steps.size();
    u32* const leaves = plan.leaves.room(branch_count_) - plan.leaves.size();
    for (size_t i = 0; i < range.count; ++i) {
      trees[i] = {};
      if (step_counts[i] >= Plan::kMaxBranches) continue;
      trees[i] = {static_cast<u32>(plan.steps.size()), step_counts[i],
                  static_cast<u32>(plan.leaves.size()), step_counts[i] + 1};
      leaves[trees[i].first_leaf] = nodes.first_leaf(range.first + i) + leaves_[i];
      plan.steps.advance(trees[i].step_count);
      plan.leaves.advance(trees[i].leaf_count);
    }
    plan.trees.advance(range.count);
    for (size_t branch = range.count; branch < branch_count_; ++branch) {
      const auto [tree, number] = places_[branch];
      if (!trees[tree].is_planned()) continue;
      const Split<u32> split = nodes[forks_[branch].node];
      steps[trees[tree].first_step + number - 1] = {{split.slot << 5 | split.shift, split.bound},
                                                    places_[forks_[branch].branch].number};
      leaves[trees[tree].first_leaf + number] =
          nodes.first_leaf(range.first + tree) + leaves_[branch];
    }
  }

 private:
  // A level begins with at most this many branches, and at most doubles their number.
  static constexpr size_t kMostBranches = kTreesOfGroup * Plan::kMaxBranches;
  static constexpr size_t kRoom = 2 * kMostBranches + 1;

  // The node that a branch has reached.
  struct Tip {
    u32 node, branch;
  };

  struct Place {
    u32 tree, number;
  };

  Tip levels_[2][kRoom];
  // These three are indexed by branch.
  Tip forks_[kRoom];
  u32 leaves_[kRoom];
  Place places_[kRoom];
  size_t branch_count_;
  std::span<const Tip> unfinished_;
};

inline void prune_symmetric(const SymmetricTrees& trees, size_t tree, Shared shared, Plan& plan) {
  Plan::Step* const steps = plan.steps.room(trees.depth);
  u32 step_count = 0, position = 0, bits[32];
  for (size_t level = 0; level < trees.depth; ++level) {
    const Test test = trees.test(tree, level);
    const u32 forks = shared.varies[test.slot()];
    position = 2 * position + (test.goes_right(shared.row.words()[test.slot()]) > forks);
    steps[step_count] = {test, 0};
    bits[step_count] = 1u << (trees.depth - 1 - level);
    step_count += forks;
  }
  const u32 leaf_count = 1u << step_count;
  if (leaf_count > Plan::kMaxBranches) return plan.trees.push({});

  u32* const leaves = plan.leaves.room(leaf_count);
  leaves[0] = position;
  for (u32 step = 0, half = 1; step < step_count; ++step, half *= 2) {
    for (u32 i = 0; i < half; ++i) leaves[half + i] = leaves[i] | bits[step];
  }
  for (u32& leaf : std::span(leaves, leaf_count)) leaf = trees.leaf(tree, leaf);
  plan.trees.push({static_cast<u32>(plan.steps.size()), step_count,
                   static_cast<u32>(plan.leaves.size()), leaf_count});
  plan.steps.advance(step_count);
  plan.leaves.advance(leaf_count);
}

inline void prune(const Ensemble& ensemble, size_t tree_count, Shared shared, Buffer<u8>& scratch,
                  Plan& plan) {
  plan.clear();
  plan.is_symmetric = ensemble.symmetric.has_value();
  if (plan.is_symmetric) {
    for (size_t tree = 0; tree < tree_count; ++tree)
      prune_symmetric(*ensemble.symmetric, tree, shared, plan);
    return;
  }
  Pruning& pruning = *new (scratch.reuse(sizeof(Pruning))) Pruning;
  with_reader(ensemble, [&](const auto nodes) {
    for (size_t first = 0; first < tree_count; first += kTreesOfGroup) {
      const size_t count = std::min(kTreesOfGroup, tree_count - first);
      pruning.walk(nodes, ensemble.trees.roots.subspan(first, count), shared);
      pruning.add_to(plan, nodes, {first, count});
    }
  });
}

}  // namespace ways
BITMILL_KERNEL_END
