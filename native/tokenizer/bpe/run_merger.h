#pragma once

#include <optional>

#include "tokenizer/bpe/heap_merger.h"
#include "tokenizer/bpe/merges.h"

namespace bitmill {

// Merges any word with the heap merger, a stretch at a time, which keeps the time linear and the
// data in cache. It is fast on a repeating pattern, and is used for other words only where lockstep
// cannot be.
//
// Two encodings join into the encoding of the joined text exactly when the two tokens that meet,
// encoded together, stay as they are. So each stretch starts where a token of the last one ended,
// well short of that one's end, and the joint is checked. If it fails, the word starts again with
// longer stretches.
template <class Unit, class Merges>
class RunMerger {
 public:
  using Units = std::span<const Unit>;

  explicit RunMerger(const Merges& merges) : merges_(merges) {}

  // Writes the word's symbols, at most one for each unit, and returns their end.
  u32* merge(Units word, u32* to) {
    for (size_t stretch_size = 1024;; stretch_size *= 8) {
      if (const auto end = merge_in_stretches(word, stretch_size, to)) return *end;
    }
  }

  // Merges without cutting into stretches. The result is valid until this or `merge` is next
  // called.
  const std::vector<HeapMerger::Token>& merge_by_heap(Units units) {
    return stretches_.merge(units, [&](u32 a, u32 b) { return find(a, b); });
  }

 private:
  using Token = HeapMerger::Token;

  // Returns the end of the symbols, or nullopt if a joint fails its check.
  std::optional<u32*> merge_in_stretches(Units word, size_t stretch_size, u32* to) {
    // A run of one character repeats its stretch and its joint, which then cost nothing.
    Units merged;
    std::span<const Token> tokens;
    Token last{};
    good_joint_ = {};
    for (size_t done = 0; done < word.size();) {
      const Units stretch = word.subspan(done, std::min(stretch_size, word.size() - done));
      if (!same(stretch, merged)) {
        tokens = merge_by_heap(stretch);
        merged = stretch;
      }
      if (done > 0 && !holds(stretch.data(), last, tokens.front())) return std::nullopt;

      const bool is_final = done + stretch.size() == word.size();
      const size_t trusted = is_final ? word.size() : done + stretch_size * 3 / 4;
      for (auto token = tokens.begin(); done < trusted; done += last.size) {
        last = *token++;
        *to++ = last.symbol;
      }
    }
    return to;
  }

  bool holds(const Unit* joint, Token left, Token right) {
    const Units both(joint - left.size, joint + right.size);
    if (same(both, good_joint_) && left.size == good_left_size_) return true;
    const std::vector<Token>& tokens =
        joints_.merge(both, [&](u32 a, u32 b) { return find(a, b); });
    if (tokens.size() != 2 || tokens[0].size != left.size) return false;
    good_joint_ = both;
    good_left_size_ = left.size;
    return true;
  }

  Merge find(u32 left, u32 right) const {
    const u32 found = merges_.pairs.find(left, right);
    return {merges_.rank(found), merges_.symbol(found)};
  }

  static bool same(Units a, Units b) {
    return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size_bytes()) == 0;
  }

  const Merges& merges_;
  HeapMerger stretches_, joints_;
  Units good_joint_;
  size_t good_left_size_ = 0;
};

}  // namespace bitmill
