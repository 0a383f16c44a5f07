#include "forest/costs.h"

#include <cmath>
#include <numeric>

#include "forest/kernels.h"

namespace bitmill::forest {
namespace {

constexpr double kReading = 2.5;    // reading a step costs as much as this many vectors
constexpr double kFetching = 8;     // a block's cache misses cost as much as this many rows
constexpr double kRecording = 1.5;  // recording a row's leaf costs as much as this many additions
constexpr double kFewLeaves = 64;

// The sum of the depths of a tree's leaves. Each split's children are on the level after it.
size_t total_depth(std::span<const Node> nodes) {
  size_t total = 0;
  for (size_t depth = 0, width = 1; width; ++depth) {
    const size_t leaves = std::ranges::count_if(nodes.first(width), &Node::is_leaf);
    total += depth * leaves;
    nodes = nodes.subspan(width);
    width = 2 * (width - leaves);
  }
  return total;
}

Costs::Choice cheapest(std::initializer_list<Costs::Choice> choices) {
  return std::ranges::min(choices, {}, &Costs::Choice::cost);
}

}  // namespace

Costs::Costs(const Ensemble& ensemble, const RankTables& tables, const Prices& prices)
    : prices_(prices),
      is_symmetric_(ensemble.symmetric),
      is_narrow_(ensemble.narrow),
      leaf_width_(ensemble.trees.leaf_width) {
  const Trees& trees = ensemble.trees;
  std::vector<u32> uses(tables.slot_count());
  size_t in_bytes = 0, depths = 0, swept = 0, swept_leaves = 0;
  for (size_t tree = 0; tree < trees.count(); ++tree) {
    const std::span<const Node> nodes = trees.nodes_of(tree);
    for (const Node& node : nodes) {
      ++uses[node.test.slot()];
      in_bytes +=
          !node.is_leaf() & Bins::fits_bytes(node.test.slot(), node.test.bound, tables.numeric_end);
    }
    depths += total_depth(nodes);
    const size_t leaves = nodes.size() / 2 + 1;
    swept += leaves <= Plan::kMaxBranches;
    swept_leaves += leaves <= Plan::kMaxBranches ? leaves : 0;
  }

  const auto ratio = [](double part, double whole) { return part / std::max(whole, 1.0); };
  const size_t leaves = uses[0], splits = leaves - trees.count();
  for (const Input& input : tables.inputs) {
    const auto first = uses.begin() + input.first_slot;
    shares_.push_back(ratio(std::accumulate(first, first + input.slot_count, 0.0), splits));
  }
  depth_ = ratio(depths, leaves);
  leaves_ = std::max(ratio(leaves, trees.count()), 1.0);
  swept_ = ratio(swept, trees.count());
  swept_leaves_ = std::max(ratio(swept_leaves, swept), 1.0);
  step_ = std::lerp(prices.word_step, prices.byte_step, ratio(in_bytes, splits));
}

double Costs::of_sweep(size_t rows, double steps, double leaves) const {
  const size_t vectors = (rows + prices_.sweep_rows - 1) / prices_.sweep_rows;
  const size_t blocks = (rows + kMaxBlockRows - 1) / kMaxBlockRows;
  const double addition = leaves <= kFewLeaves ? prices_.branch_addition : prices_.addition;
  return (vectors + blocks * kReading) * (steps + kFetching) * step_ +
         rows * addition * leaf_width_;
}

Costs::Choice Costs::for_unrelated(size_t rows) const {
  const auto descent = [&](double narrow_level) {
    const double level = is_symmetric_ ? prices_.symmetric_level
                         : is_narrow_  ? narrow_level
                                       : prices_.wide_level;
    return level * (depth_ + 1) + prices_.addition * leaf_width_;
  };
  const double start = kFetching + (is_narrow_ ? prices_.gather_wait : 0);
  const double descending = (rows + start) * descent(prices_.block_level);
  const double sweeping = of_sweep(rows, is_symmetric_ ? depth_ : swept_leaves_ - 1, swept_leaves_);
  return cheapest({{Way::kRowByRow, rows * (descent(prices_.row_level) + prices_.addition)},
                   {Way::kDescend, descending},
                   {Way::kSweep, std::lerp(descending, sweeping, swept_)}});
}

// At each level, the fraction `varying` of the branches fork.
Costs::Choice Costs::for_group(size_t rows, double varying) const {
  const double levels = std::log2(leaves_), growth = std::log(1.001 + varying);
  const double leaves = std::exp(growth * levels), length = (depth_ + 1) / std::max(levels, 1.0);
  const double visits =
      is_symmetric_ ? depth_ + leaves / 4 : length * (leaves - 1) / growth + leaves / 2;
  const double steps = is_symmetric_ ? depth_ * varying : leaves - 1;
  const double pruning = leaves < Plan::kMaxBranches
                             ? visits * prices_.visit + of_sweep(rows, steps, leaves)
                             : INFINITY;

  // Where a level has b branches, n rows make about 1 / (1/b + 1/n) parties.
  const double blocks = (rows + kMaxDividedRows - 1) / kMaxDividedRows, n = rows / blocks;
  const double parties = length * (n + 1) * std::log((n + leaves) / (n + 1)) / growth;
  const double dividing = blocks * parties * prices_.party * step_ / prices_.byte_step +
                          rows * prices_.addition * (leaf_width_ + kRecording);
  return cheapest({{Way::kPrune, pruning}, {Way::kDivide, is_symmetric_ ? INFINITY : dividing}});
}

}  // namespace bitmill::forest
