#pragma once

#include "forest/narrow_trees.h"
#include "forest/rank_tables.h"
#include "forest/symmetric_trees.h"

namespace bitmill::forest {

// The trees of an image, and the faster forms of them that are made when it is opened.
struct Ensemble {
  Ensemble(const Image& image, const RankTables& tables, size_t output_count)
      : trees(image, tables, output_count),
        symmetric(SymmetricTrees::of(trees, tables.numeric_end)),
        narrow(symmetric ? std::nullopt
                         : NarrowTrees::of(trees, tables.numeric_end, tables.slot_count())) {}

  const char* form() const { return symmetric ? "symmetric" : narrow ? "narrow" : "wide"; }

  Trees trees;
  std::optional<SymmetricTrees> symmetric;
  std::optional<NarrowTrees> narrow;
};

}  // namespace bitmill::forest
