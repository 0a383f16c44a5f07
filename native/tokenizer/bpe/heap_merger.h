#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "tokenizer/bpe/pair_table.h"

namespace bitmill {

// The result of merging two symbols. The lowest rank merges first, and the rank kNoMerge never
// does.
struct Merge {
  u32 rank, symbol;
};

// BPE as it is defined: join the best-ranked pair, the leftmost of equals, until none is left.
class HeapMerger {
 public:
  struct Token {
    u32 symbol, size;
  };

  // `find(left, right)` gives a pair's Merge. The result lasts until the next call.
  template <class Unit, class Find>
  const std::vector<Token>& merge(std::span<const Unit> word, const Find& find) {
    const u32 size = static_cast<u32>(word.size());
    nodes_.resize(size);
    heap_.clear();
    for (u32 at = 0; at < size; ++at) nodes_[at] = {word[at], kNone, at - 1, at + 1};

    const auto offer = [&](u32 at) {
      Node& node = nodes_[at];
      node.merge = node.next < size ? find(node.symbol, nodes_[node.next].symbol) : kNone;
      if (node.merge.rank == kNoMerge) return;
      heap_.push_back(u64{node.merge.rank} << 32 | at);
      std::ranges::push_heap(heap_, std::greater());
    };
    for (u32 at = 0; at < size; ++at) offer(at);

    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::greater());
      const u32 rank = heap_.back() >> 32, at = static_cast<u32>(heap_.back());
      heap_.pop_back();
      Node& node = nodes_[at];
      if (node.merge.rank != rank) continue;  // one of the two has since joined another
      Node& absorbed = nodes_[node.next];
      absorbed.merge = kNone;
      node.symbol = node.merge.symbol;
      node.next = absorbed.next;
      if (node.next < size) nodes_[node.next].previous = at;
      offer(at);
      if (at > 0) offer(node.previous);
    }

    tokens_.clear();
    for (u32 at = 0; at < size; at = nodes_[at].next) {
      tokens_.push_back({nodes_[at].symbol, nodes_[at].next - at});
    }
    return tokens_;
  }

 private:
  static constexpr Merge kNone{kNoMerge, 0};

  struct Node {
    u32 symbol;
    Merge merge;  // with the next node
    u32 previous, next;
  };

  std::vector<Node> nodes_;
  std::vector<u64> heap_;  // rank << 32 | position
  std::vector<Token> tokens_;
};

}  // namespace bitmill
