#pragma once

#include "tokenizer/bpe/run_merger.h"
#include "tokenizer/model/model.h"

namespace bitmill {

// Merges words that are too long for lockstep, by cutting them into stretches that overlap.
//
//   so far    [ACG][TT][GA][CCT][A]
//   stretch              [A][CCT][AG][GT]
//   spliced   [ACG][TT][GA][CCT][AG][GT]
//
// A sequence of tokens is the encoding of its text if and only if every two neighbours, encoded
// together, stay as they are. So two encodings can be spliced at a token that both have in the same
// place. Where they share no token, the heap merger bridges the gap.
//
// `Source` says how a model spells its words:
//   units(word)           what merging starts from
//   load(units, to)       makes `to` a word for the lockstep kernel
//   merge(words)          runs that kernel
//   token(symbol)         what the kernel writes for a symbol
//   finish(word, tokens)  writes the word's ids
template <class Source>
class LongWordMerger {
 public:
  explicit LongWordMerger(Source source) : source_(source), runs_(source.merges()) {}

  void merge(std::span<Word* const> words) {
    for (Word* word : words) {
      const Units units = source_.units(*word);
      if (is_periodic(units)) {
        merge_queued();
        merge_as_run(*word);
        continue;
      }
      for (size_t begin = 0; begin + kOverlap < units.size(); begin += kStep) {
        if (queued_ == kGroup) merge_queued();
        Stretch& stretch = stretches_[queued_++];
        stretch.owner = word;
        stretch.begin = static_cast<u32>(begin);
        stretch.end = static_cast<u32>(std::min(begin + kLockstepSymbols, units.size()));
        stretch.word.ids = stretch.tokens;
        source_.load(units.subspan(begin, stretch.end - begin), stretch.word);
      }
    }
    merge_queued();
  }

 private:
  using Units = std::span<const typename Source::Unit>;

  static constexpr size_t kOverlap = 12, kStep = kLockstepSymbols - kOverlap, kGroup = 96;

  struct Stretch {
    Word* owner;
    u32 begin, end;  // in the owner's units
    Word word;
    u32 tokens[kLockstepSymbols];
  };

  // Whether the middle of a word repeats a short pattern. Its stretches would seldom splice.
  static bool is_periodic(Units units) {
    const size_t size = std::min<size_t>(units.size() / 4, 256);
    const Units rest = units.subspan(units.size() / 2);
    return !std::ranges::search(rest.subspan(1, 2 * size - 1), rest.first(size)).empty();
  }

  void merge_as_run(Word& word) {
    const Units units = source_.units(word);
    u32* const first = tokens_.reuse(units.size());
    const std::span<u32> tokens(first, runs_.merge(units, first));
    for (u32& token : tokens) token = source_.token(token);
    source_.finish(word, tokens);
  }

  void merge_queued() {
    const std::span<Stretch> stretches(stretches_, std::exchange(queued_, 0));
    Word* words[kGroup];
    for (size_t i = 0; i < stretches.size(); ++i) words[i] = &stretches[i].word;
    source_.merge({words, stretches.size()});

    for (const Stretch& stretch : stretches) {
      const Units units = source_.units(*stretch.owner);
      if (stretch.begin == 0) {
        tokens_.clear();
        starts_.clear();
        has_given_up_ = false;
        heap_allowance_ = units.size() / 2 + 256;
        append(stretch, 0);
      } else if (!has_given_up_) {
        has_given_up_ = !splice(stretch) && !bridge(units, stretch);
      }
      if (stretch.end < units.size()) continue;
      has_given_up_ ? merge_as_run(*stretch.owner) : source_.finish(*stretch.owner, tokens_.view());
    }
  }

  bool splice(const Stretch& stretch) {
    // Both sides' boundaries within the overlap, as bits counted from the stretch's start.
    u64 ours = u64{1} << kOverlap;
    for (size_t i = starts_.size(); i-- > 0 && starts_[i] >= stretch.begin;) {
      ours |= u64{1} << (starts_[i] - stretch.begin);
    }
    const u64 theirs = stretch.word.starts, both = ours & theirs, either = ours | theirs;
    // Adding carries from each common boundary to the next of either side.
    const u64 shared_ends = (~either + (both << 1)) & both;
    if (!shared_ends) return false;
    const int joint = std::countr_zero(shared_ends);
    keep(tokens_.size() + 1 - std::popcount(ours >> joint));
    append(stretch, joint);
    return true;
  }

  // Encodes again with the heap, from ever further back, until the first token comes out unchanged.
  // Returns false if that would exceed the heap's allowance.
  bool bridge(Units units, const Stretch& stretch) {
    for (size_t back = 8;; back *= 4) {
      const size_t first = tokens_.size() - std::min(back, tokens_.size());
      u32 at = starts_[first];
      if (stretch.end - at > heap_allowance_) return false;
      heap_allowance_ -= stretch.end - at;
      const auto& tokens = runs_.merge_by_heap(units.subspan(at, stretch.end - at));
      if (first > 0 && at + tokens.front().size != starts_[first + 1]) continue;
      keep(first);
      for (const auto [symbol, size] : tokens) {
        tokens_.push(source_.token(symbol));
        starts_.push(std::exchange(at, at + size));
      }
      return true;
    }
  }

  void keep(size_t count) {
    tokens_.truncate(count);
    starts_.truncate(count);
  }

  // Appends the stretch's tokens, beginning with the one that starts at `from`.
  void append(const Stretch& stretch, int from) {
    u64 starts = stretch.word.starts & ~low_bits(from);
    const size_t count = std::popcount(starts);
    tokens_.append({stretch.tokens + stretch.word.count - count, count});
    for (u32* to = starts_.room(count); starts; starts &= starts - 1) {
      *to++ = stretch.begin + std::countr_zero(starts);
    }
    starts_.advance(count);
  }

  Source source_;
  RunMerger<typename Source::Unit, typename Source::Merges> runs_;
  Stretch stretches_[kGroup];
  size_t queued_ = 0;

  // The encoding of the present word up to the end of the last stretch.
  Buffer<u32> tokens_, starts_;
  size_t heap_allowance_ = 0;  // in units; it keeps the time linear
  bool has_given_up_ = false;
};

template <class Source>
void merge_long_words(Source source, std::span<Word* const> words) {
  std::make_unique<LongWordMerger<Source>>(source)->merge(words);
}

}  // namespace bitmill
