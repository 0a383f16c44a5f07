// Decides the splits on a group's shared features, and makes a Plan of the others.
#pragma once

#include "forest/ways/frontier.h"
#include "forest/ways/nodes.h"

BITMILL_KERNEL_BEGIN
namespace ways {

// Prunes some trees together.
class Pruning {
 public:
  template <class Reader>
  void walk(const Reader nodes, std::span<const u32> roots, size_t first_tree, Shared shared) {
    const u32* const words = shared.row.words();
    const u8* const varies = shared.varies;
    for (u16 tree = 0; tree < roots.size(); ++tree) {
      tips_[tree] = {roots[tree], tree, 0};
      step_counts_[tree] = 0;
    }
    const auto step = [&](Tip& tip, Tip& other) {
      const Split<u32> split = nodes[other.node = tip.node];
      tip.node = split.child(tip.node, words[split.slot]);
      nodes.fetch(tip.node);
      return varies[split.slot];
    };
    u32 most_steps = 0;
    const auto fork = [&](Tip& tip, const Tip& other) {
      const Split<u32> split = nodes[other.node];
      const u32 number = step_counts_[tip.tree]++, left = other.node + split.distance;
      most_steps = std::max(most_steps, number + 1);
      steps_[tip.tree][number] = {{split.slot << 5 | split.shift, split.bound}, tip.branch};
      tip.node = left;
      return Tip{left + 1, tip.tree, static_cast<u16>(number + 1)};
    };
    const auto end = [&](const Tip& tip, u32 leaf) {
      leaves_[tip.tree][tip.branch] = nodes.first_leaf(first_tree + tip.tree) + leaf;
    };
    const auto is_too_large = [&](const Tip& tip) { return !fits(tip.tree); };
    for (size_t count = roots.size(); count;) {
      count = retire(nodes, tips_, advance(tips_, count, step, fork), end);
      if (std::exchange(most_steps, 0) >= Plan::kMaxBranches)
        count = std::remove_if(tips_, tips_ + count, is_too_large) - tips_;
    }
  }

  void add_to(Plan& plan, size_t tree) const {
    if (!fits(tree)) return plan.trees.push({});
    const u32 count = step_counts_[tree];
    plan.trees.push({static_cast<u32>(plan.steps.size()), count,
                     static_cast<u32>(plan.leaves.size()), count + 1});
    plan.steps.append({steps_[tree], count});
    plan.leaves.append({leaves_[tree], count + 1});
  }

 private:
  // A level at most doubles a tree's branches. The rest keeps the trees in different cache sets.
  static constexpr size_t kRoom = 2 * Plan::kMaxBranches + 16;

  // The node that a branch has reached.
  struct Tip {
    u32 node;
    u16 tree, branch;
  };

  bool fits(size_t tree) const { return step_counts_[tree] < Plan::kMaxBranches; }

  Tip tips_[kTreesOfGroup * kRoom];
  u16 step_counts_[kTreesOfGroup];
  Plan::Step steps_[kTreesOfGroup][kRoom];
  u32 leaves_[kTreesOfGroup][kRoom];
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
      pruning.walk(nodes, ensemble.trees.roots.subspan(first, count), first, shared);
      for (size_t tree = 0; tree < count; ++tree) pruning.add_to(plan, tree);
    }
  });
}

}  // namespace ways
BITMILL_KERNEL_END
