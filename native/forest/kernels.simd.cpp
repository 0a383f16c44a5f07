// No loop here branches on a row's values, so the cache misses of many lanes overlap.
#include "forest/kernels.h"

#include "core/simd/simd.h"

BITMILL_KERNEL_BEGIN
namespace {

using namespace forest;

template <bool OneRow>
void descend_lanes(const Node* nodes, const Bins& bins, Lane* lanes, size_t count, u32* leaves) {
  const u32* const words = bins.words();
  const size_t stride = bins.stride();
  while (count) {
    size_t kept = 0;
    for (const Lane& lane : std::span(lanes, count)) {
      const u32 at = lane.node, index = lane.index;
      const Node& node = nodes[at];
      const u32 left = node.left, slot = node.test.slot();
      const u32 child = left + node.test.goes_right(words[OneRow ? slot : slot * stride + index]);
      if (OneRow) prefetch(nodes + child);
      leaves[index] = node.test.bound;
      lanes[kept] = {child, index};
      kept += left != at;
    }
    count = kept;
  }
}

void descend(const Node* nodes, const Bins& bins, Lane* lanes, size_t count, u32* leaves) {
  (bins.stride() == 1 ? descend_lanes<true> : descend_lanes<false>)(nodes, bins, lanes, count,
                                                                    leaves);
}

// Some trees are pruned together, a level at a time. Their branches are numbered in common: first
// the roots, and then one for each fork.
class Pruning {
 public:
  static constexpr size_t kTrees = 32;

  void walk(const Node* nodes, std::span<const u32> roots, const u32* shared, const u8* varies) {
    Lane *level = levels_[0], *next = levels_[1];
    size_t count = roots.size(), made = roots.size();
    for (u32 tree = 0; tree < count; ++tree) level[tree] = {roots[tree], tree};
    for (; count && made <= kMostBranches; std::swap(level, next)) {
      Lane* kept = next;
      for (const Lane& lane : std::span(level, count)) {
        const u32 at = lane.node, branch = lane.index;
        const Node& node = nodes[at];
        const u32 left = node.left, forks = varies[node.test.slot()];
        const u32 child = left + (node.test.goes_right(shared[node.test.slot()]) > forks);
        prefetch(nodes + child);
        leaves_[branch] = node.test.bound;  // a branch's last node is its leaf
        forks_[made] = lane;
        *kept = {child, branch};
        kept += left != at;
        *kept = {left + 1, static_cast<u32>(made)};
        kept += forks;
        made += forks;
      }
      count = kept - next;
    }
    tree_count_ = roots.size();
    branch_count_ = made;
    unfinished_ = {level, count};
  }

  // Sorts the branches by tree.
  void add_to(Plan& plan, const Node* nodes) {
    u32 step_counts[kTrees]{};
    for (u32 tree = 0; tree < tree_count_; ++tree) places_[tree] = {tree, 0};
    for (size_t branch = tree_count_; branch < branch_count_; ++branch) {
      const u32 tree = places_[forks_[branch].index].tree;
      places_[branch] = {tree, ++step_counts[tree]};
    }
    for (const Lane& lane : unfinished_) step_counts[places_[lane.index].tree] = Plan::kUnplanned;

    Plan::Tree* const trees = plan.trees.room(kTrees);
    Plan::Step* const steps = plan.steps.room(branch_count_) - plan.steps.size();
    u32* const leaves = plan.leaves.room(branch_count_) - plan.leaves.size();
    for (size_t i = 0; i < tree_count_; ++i) {
      trees[i] = {static_cast<u32>(plan.steps.size()), step_counts[i],
                  static_cast<u32>(plan.leaves.size())};
      if (!trees[i].is_planned()) continue;
      leaves[trees[i].first_leaf] = leaves_[i];
      plan.steps.advance(step_counts[i]);
      plan.leaves.advance(step_counts[i] + 1);
    }
    plan.trees.advance(tree_count_);
    for (size_t branch = tree_count_; branch < branch_count_; ++branch) {
      const auto [tree, number] = places_[branch];
      if (!trees[tree].is_planned()) continue;
      const auto [node, parent] = forks_[branch];
      steps[trees[tree].first_step + number - 1] = {nodes[node].test, places_[parent].number};
      leaves[trees[tree].first_leaf + number] = leaves_[branch];
    }
  }

 private:
  // A level begins with at most this many branches, and at most doubles their number.
  static constexpr size_t kMostBranches = kTrees * (Plan::kMaxSteps + 1);
  static constexpr size_t kRoom = 2 * kMostBranches + 1;

  struct Place {
    u32 tree, number;
  };

  Lane levels_[2][kRoom];
  // These three are indexed by branch.
  Lane forks_[kRoom];
  u32 leaves_[kRoom];
  Place places_[kRoom];
  size_t tree_count_, branch_count_;
  std::span<const Lane> unfinished_;
};

void prune(const Node* nodes, std::span<const u32> roots, const Bins& shared, const u8* varies,
           Plan& plan) {
  plan.trees.clear();
  plan.steps.clear();
  plan.leaves.clear();
  Pruning* const pruning = new (plan.scratch.reuse(sizeof(Pruning))) Pruning;
  for (size_t first = 0; first < roots.size(); first += Pruning::kTrees) {
    const size_t count = std::min(Pruning::kTrees, roots.size() - first);
    pruning->walk(nodes, roots.subspan(first, count), shared.words(), varies);
    pruning->add_to(plan, nodes);
  }
}

template <size_t Vectors>
void sweep_vectors(std::span<const Plan::Step> steps, const Bins& bins, u8* to) {
  using simd::ByteLanes;
  const size_t stride = bins.stride();
  const u32 numeric_end = bins.numeric_end();
  ByteLanes branches[Vectors];
  u8 made = 0;
  for (const auto [test, branch] : steps) {
    ++made;
    if (test.slot() < numeric_end && test.bound < Bins::kLargestByte) {
      const i8* const bytes = bins.bytes() + test.slot() * stride;
#pragma GCC unroll 8
      for (size_t i = 0; i < Vectors; ++i) {
        branches[i].replace(branch, made, ByteLanes::above(bytes + 32 * i, test.bound - 128));
      }
    } else {
      const u32* const words = bins.words() + test.slot() * stride;
#pragma GCC unroll 8
      for (size_t i = 0; i < Vectors; ++i) {
        branches[i].replace(branch, made,
                            ByteLanes::above(words + 32 * i, test.shift(), test.bound));
      }
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < Vectors; ++i) branches[i].store(to + 32 * i);
}

void sweep(std::span<const Plan::Step> steps, const Bins& bins, size_t rows, u8* branches) {
  static_assert(kMaxBlockRows == 256);
  if (rows <= 32) return sweep_vectors<1>(steps, bins, branches);
  if (rows <= 64) return sweep_vectors<2>(steps, bins, branches);
  if (rows <= 128) return sweep_vectors<4>(steps, bins, branches);
  sweep_vectors<8>(steps, bins, branches);
}

}  // namespace

extern const forest::Kernels kForestKernels{descend, prune, sweep};

BITMILL_KERNEL_END
