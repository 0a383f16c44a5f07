// No loop here branches on a row's values, so the cache misses of many lanes overlap.
#include "forest/kernels.h"

#include <memory>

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
    for (const auto [at, index] : std::span(lanes, count)) {
      const auto [test, left] = nodes[at];
      const u32 word = words[OneRow ? test.slot() : test.slot() * stride + index];
      leaves[index] = test.bound;
      lanes[kept] = {left + test.goes_right(word), index};
      kept += left != at;
    }
    count = kept;
  }
}

void descend(const Node* nodes, const Bins& bins, Lane* lanes, size_t count, u32* leaves) {
  (bins.stride() == 1 ? descend_lanes<true> : descend_lanes<false>)(nodes, bins, lanes, count,
                                                                    leaves);
}

// Some trees are pruned together, a level at a time.
struct Pruning {
  static constexpr size_t kTrees = 32, kBranches = Plan::kMaxSteps + 3;

  struct Branch {
    u32 node;
    u16 tree, number;
  };

  Branch levels[2][kTrees * kBranches];
  Plan::Step steps[kTrees][kBranches];
  u32 leaves[kTrees][kBranches];
  u32 step_counts[kTrees];

  void run(const Node* nodes, std::span<const u32> roots, const u32* shared, const u8* varies) {
    Branch *level = levels[0], *next = levels[1];
    for (u16 tree = 0; tree < roots.size(); ++tree) level[tree] = {roots[tree], tree, 0};
    std::fill_n(step_counts, kTrees, 0);
    for (size_t count = roots.size(); count; std::swap(level, next)) {
      size_t kept = 0;
      for (const auto [at, tree, number] : std::span(level, count)) {
        const auto [test, left] = nodes[at];
        prefetch(nodes + left);
        const u32 made = step_counts[tree];
        const bool goes_on = (left != at) & (made <= Plan::kMaxSteps);
        const u32 forks = goes_on & varies[test.slot()];
        leaves[tree][number] = test.bound;  // a branch's last node is its leaf
        steps[tree][made] = {test, number};
        step_counts[tree] = made + forks;
        next[kept] = {left + (test.goes_right(shared[test.slot()]) & ~forks), tree, number};
        kept += goes_on;
        next[kept] = {left + 1, tree, static_cast<u16>(made + 1)};
        kept += forks;
      }
      count = kept;
    }
  }
};

void prune(const Node* nodes, std::span<const u32> roots, const Bins& shared, const u8* varies,
           Plan& plan) {
  plan.trees.clear();
  plan.steps.clear();
  plan.leaves.clear();
  const std::unique_ptr<Pruning> pruning(new Pruning);
  for (size_t first = 0; first < roots.size(); first += Pruning::kTrees) {
    const size_t count = std::min(Pruning::kTrees, roots.size() - first);
    pruning->run(nodes, roots.subspan(first, count), shared.words(), varies);
    for (size_t i = 0; i < count; ++i) {
      const Plan::Tree tree{static_cast<u32>(plan.steps.size()), pruning->step_counts[i],
                            static_cast<u32>(plan.leaves.size())};
      plan.trees.push(tree);
      if (!tree.is_planned()) continue;
      plan.steps.append({pruning->steps[i], tree.step_count});
      plan.leaves.append({pruning->leaves[i], tree.step_count + 1});
    }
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
