#pragma once

#include <optional>
#include <queue>
#include <unordered_map>
#include <vector>

#include "core/buffer.h"
#include "training/neighbours.h"
#include "training/pair_counts.h"

namespace bitmill::training {

// Words as rows of tokens, and how often each two tokens are neighbours. A merge visits only the
// places of its pair, so the time is linear even in a word of a million bytes.
//
// All of a pair's places arise in the merge that makes its newer token, and then its count only
// falls. Most pairs are too rare ever to win, so only those that reach a floor are tracked. If none
// of them is left, the floor is lowered and the words are counted again.
class Pairs {
 public:
  // In place of an id: nothing merges with it.
  static constexpr u32 kGap = 0x7FFFFFFF;

  struct Best {
    u32 left, right;
    u64 count;
  };

  // `sizes` has each token's length. A pair that is longer than `longest` is never counted. The
  // number of `merges` to come is a guess, which like `threads` affects only the speed.
  Pairs(std::span<const u32> sizes, size_t longest, size_t merges, size_t threads)
      : sizes_(sizes.begin(), sizes.end()),
        longest_(longest),
        merges_(merges),
        neighbours_(std::clamp<size_t>(threads, 1, kMostThreads)) {
    cells_.push({kGap, 0});
  }

  void reserve(size_t words, size_t tokens) { cells_.room(words + tokens); }

  // All words must be added before the first call of `best`.
  void add_word(std::span<const u32> ids, u64 count);

  // The most frequent pair, and of several the one with the lowest ids.
  std::optional<Best> best();

  // Makes the best pair the token `id`, from the left in each word.
  void merge_best(u32 id);

  // Gives up the best pair, and leaves the words as they are. It may come up again.
  void skip_best();

 private:
  static constexpr u32 kCovered = 0x80000000;
  static constexpr size_t kMostThreads = 8;

  // A merged token is in the first of its cells. The others are kCovered, and the second and the
  // last of them also say how many cells the token has. A kGap lies between the words.
  struct Cell {
    u32 token;
    u32 weight;  // an index of `weights_`
  };

  struct Candidate {
    u64 count;  // as it was when it was queued
    u64 ids;
    bool operator<(const Candidate& other) const {
      return count != other.count ? count < other.count : ids > other.ids;
    }
  };

  u32 after(u32 cell) const;
  u32 before(u32 cell) const;
  template <class CellAt>
  std::vector<u32> borders(size_t count, CellAt cell_at) const;
  template <class Visit>
  void for_each_pair(u32 first, u32 last, const PairCounts& table, Visit visit) const;
  void count_again();
  u32* track(u64 ids, u64 count, u32 places);
  void merge_places(std::span<const u32> places, const Best& pair, u32 id, Neighbours& met);
  void merge_at(u32 cell, u32 second, u32 id, Neighbours& met);
  void settle(Neighbours& met, const Best& merged, u32 id);

  std::vector<u32> sizes_;
  size_t longest_, merges_;
  std::vector<Neighbours> neighbours_;  // by thread
  Buffer<Cell> cells_;
  std::vector<u64> weights_{0};  // the distinct counts of words
  std::unordered_map<u64, u32> weight_indices_;
  u64 occurrences_ = 0;  // of all tokens at the start

  u64 floor_ = 0;  // zero before the first count
  PairCounts tracked_;
  std::vector<std::vector<u32>> places_;  // in the order of the text; some are out of date
  std::priority_queue<Candidate> queue_;
  std::vector<u8> has_neighbours_;  // by token: whether it may be in some pair
};

}  // namespace bitmill::training
