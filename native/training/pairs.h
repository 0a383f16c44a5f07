#pragma once

#include <optional>
#include <queue>
#include <unordered_map>
#include <vector>

#include "core/types.h"

namespace bitmill::training {

// Words as chains of tokens, and how often each two tokens are neighbours. A merge visits only the
// places of its pair, so the time is linear even in a word of a million bytes.
class Pairs {
 public:
  struct Best {
    u32 left, right;
    u64 count;
  };

  // `sizes` has each token's length. A pair that is longer than `longest` is never counted.
  Pairs(std::span<const u32> sizes, size_t longest)
      : sizes_(sizes.begin(), sizes.end()), longest_(longest) {}

  void reserve(size_t words, size_t tokens);

  // All words must be added before the first call of `best`.
  void add_word(std::span<const u32> ids, u64 count);

  // The most frequent pair, and of several the one with the lowest ids.
  std::optional<Best> best();

  // Makes the best pair the token `id`, from the left in each word.
  void merge_best(u32 id);

  // Gives up the best pair, and leaves the words as they are.
  void skip_best();

 private:
  static constexpr u32 kNone = ~u32{0};

  struct Cell {
    u32 token;
    u32 pair;  // with the next cell
    u32 previous, next;
    u32 word;
  };

  // All of a pair's places arise in the merge that makes its newer token. After that its count only
  // falls.
  struct Pair {
    u32 left, right;
    u64 count = 0;
    size_t first_place = 0;
    u32 places = 0;
  };

  struct Candidate {
    u64 count;  // as it was when it was queued
    u64 ids;
    u32 pair;
    bool operator<(const Candidate& other) const {
      return count != other.count ? count < other.count : ids > other.ids;
    }
  };

  void merge_at(u32 cell, u32 id);
  void forget_pair(u32 cell);
  void count_pair(u32 cell, u32& known);
  void file_new_pairs();

  std::vector<u32> sizes_;
  size_t longest_;
  std::vector<u64> weights_;  // by word
  std::vector<Cell> cells_;
  std::vector<Pair> pairs_;
  std::vector<u32> places_;  // cells, pair by pair; some no longer hold that pair
  std::priority_queue<Candidate> queue_;

  // The pairs from `filed_pairs_` on are new, and not in the queue yet. The members below hold
  // their places, and map their tokens to their indices.
  size_t filed_pairs_ = 0;
  std::vector<u32> new_places_;
  std::unordered_map<u64, u32> first_pairs_;
  std::vector<u32> ending_in_new_, beginning_with_new_;  // by the other token
};

}  // namespace bitmill::training
