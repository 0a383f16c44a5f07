#pragma once

#include <vector>

#include "forest/ensemble.h"

namespace bitmill::forest {

// The ways to score some rows. All add each row's leaves in the order of the trees.
enum class Way : u8 {
  kRowByRow,  // one row descends many trees at once
  kDescend,   // a block of rows descends one tree at once
  kSweep,     // each split of a tree is applied to a block of rows
  kPrune,     // the same, after the splits on shared features have been decided once
  kCheapest,  // whichever of the others Costs expects to be fastest
  kDivide,    // a group descends as one, and divides where its rows go different ways
};

inline constexpr size_t kWayCount = 6;

// Nanoseconds for the steps of each way, in one instruction set. Only their ratios matter.
struct Prices {
  size_t sweep_rows;  // how many rows a vector of a sweep holds

  double row_level, block_level;  // a lane descends a level of narrow nodes
  double gather_wait;             // in rows: what a block loses while gathers wait for each other
  double wide_level, symmetric_level;
  double party;                 // a party of a group passes a node
  double visit;                 // a node is pruned
  double byte_step, word_step;  // a split is applied to a vector of rows
  double addition;              // of a leaf's value to a row's sum
  double branch_addition;       // the same, from a plan of few leaves
};

// Estimates in nanoseconds for each tree. They affect speed, but never scores.
class Costs {
 public:
  struct Choice {
    Way way;
    double cost;
  };

  Costs(const Ensemble& ensemble, const RankTables& tables, const Prices& prices);

  // The fraction of all splits that read an input.
  double share(size_t input) const { return shares_[input]; }

  // For one block.
  Choice for_unrelated(size_t rows) const;

  // For a group, in which the fraction `varying` of the splits read an input that varies.
  Choice for_group(size_t rows, double varying) const;

 private:
  double of_sweep(size_t rows, double steps, double leaves) const;

  Prices prices_;
  std::vector<double> shares_;
  bool is_symmetric_, is_narrow_;
  double leaf_width_;
  double depth_;         // the mean of the leaves
  double leaves_;        // of a mean tree
  double swept_;         // the fraction of the trees that are small enough for a sweep
  double swept_leaves_;  // of a mean one of those
  double step_;
};

}  // namespace bitmill::forest
