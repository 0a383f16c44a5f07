// The two ways in which a pair table can stand for merges.
#pragma once

#include "tokenizer/bpe/pair_table.h"

namespace bitmill {

// The table gives the merged symbol, which is its rank too.
struct RankedMerges {
  static constexpr bool kHoldsRanks = true;

  static u32 rank(u32 found) { return found; }
  static u32 symbol(u32 found) { return found; }

  PairTable pairs;
};

// The table gives the index of a merge, since merges may share a rank or a result.
class IndexedMerges {
 public:
  static constexpr bool kHoldsRanks = false;

  IndexedMerges(const Image& image, size_t symbols)
      : pairs(image.section("pairs")),
        results_(image.indices("results", std::max<size_t>(symbols, 1))),
        ranks_(image.indices("ranks", kNoMerge)),
        count_(static_cast<u32>(results_.size() - 1)) {
    check_table(results_.size() > 0 && (!ranks_.size() || ranks_.size() == results_.size()),
                "results");
  }

  u32 rank(u32 found) const {
    return (ranks_.size() ? ranks_[std::min(found, count_)] : found) |
           (-u32{found >= count_} & kNoMerge);
  }
  u32 symbol(u32 found) const { return results_[std::min(found, count_)]; }

  PairTable pairs;

 private:
  // Both tables have a spare item at the end, so that no look-up needs a branch. If `ranks_` is
  // empty, a merge's index is its rank.
  Indices results_, ranks_;
  u32 count_;
};

}  // namespace bitmill
