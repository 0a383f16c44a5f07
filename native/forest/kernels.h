// The loops over trees, which are compiled once for each instruction set. They are in ways/.
#pragma once

#include <string>

#include "forest/bins.h"
#include "forest/costs.h"
#include "forest/ensemble.h"
#include "forest/plan.h"

namespace bitmill::forest {

// Kernels read and write rows, trees and values in whole vectors of up to this many.
inline constexpr size_t kPadding = 16;
inline constexpr size_t kValuesRead = 128;  // by AddBranches, however few it is given

inline constexpr size_t kTreesOfRow = 256;  // that one row descends together
inline constexpr size_t kTreesOfGroup = 32;
inline constexpr size_t kTreesAdded = 8;
inline constexpr size_t kMaxDividedRows = 64;

constexpr size_t padded(size_t count) { return (count + kPadding - 1) / kPadding * kPadding; }

struct TreeRange {
  size_t first, count;
};

// What the rows of a group have in common.
struct Shared {
  const Bins& row;
  const u8* varies;  // by slot; where it is 0, all rows have the word of `row`
};

// Writes the leaf that the one row of `bins` reaches in each of up to kTreesOfRow trees.
using DescendRow = void(const Ensemble&, TreeRange, const Bins& bins, u32* leaves);

// Writes the leaf that each row reaches in one tree.
using DescendBlock = void(const Ensemble&, size_t tree, const Bins& bins, size_t rows, u32* leaves);

// Writes the leaves of a group in up to kTreesOfGroup trees, with padded(rows) for each tree. Of
// the shared inputs, `bins` needs only the bytes.
using Divide = void(const Ensemble&, TreeRange, Shared, const Bins& bins, size_t rows, u32* leaves);

using Prune = void(const Ensemble&, size_t tree_count, Shared, Buffer<u8>& scratch, Plan&);

// The branch of a tree's plan in which each row ends.
using Branches = u8[kMaxBlockRows];

// Writes those for some trees.
using Sweep = void(const Plan&, TreeRange, const Bins& bins, size_t rows, Branches*);

// For each of up to kTreesAdded trees in turn, adds to a row's sum the value of its branch. It may
// do that for padded(rows) rows.
template <class Sum>
using AddBranches = void(std::span<const std::span<const Sum>> values, const Branches*, size_t rows,
                         Sum* sums);

struct Kernels {
  static const Kernels& of(const std::string& instruction_set);

  template <class Sum>
  AddBranches<Sum>* add_branches() const {
    return std::get<AddBranches<Sum>*>(std::pair(add_floats, add_doubles));
  }

  BinNumbers* bin_numbers;
  DescendRow* descend_row;
  DescendBlock* descend_block;
  Divide* divide;
  Prune* prune;
  Sweep* sweep;
  AddBranches<float>* add_floats;
  AddBranches<double>* add_doubles;
  Prices prices;
};

}  // namespace bitmill::forest
