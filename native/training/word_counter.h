#pragma once

#include <mutex>

#include "tokenizer/encoder.h"
#include "training/word_counts.h"

namespace bitmill::training {

// Counts the pieces that an encoder's splitter makes. Any number of threads may add text.
class WordCounter {
 public:
  explicit WordCounter(const Encoder& encoder) : encoder_(encoder) {}

  // text[begin, end), whose ends are seams.
  struct Part {
    Text text;
    size_t begin, end;
  };

  void add(std::span<const Part> parts);

  // Hands over the words so far if they are more than `most`. Other threads may be adding text.
  WordCounts take_if_over(size_t most);

  // Hands over all the words that are left.
  WordCounts finish();

 private:
  struct Tally {
    Workbench bench;
    WordCounts words;
  };

  const Encoder& encoder_;
  Pool<Tally> tallies_;
  std::mutex total_mutex_;
  WordCounts total_;
};

}  // namespace bitmill::training
