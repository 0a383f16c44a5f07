#pragma once

#include "core/buffer.h"
#include "tokenizer/model/fold.h"
#include "tokenizer/model/model.h"
#include "tokenizer/model/word_cache.h"

namespace bitmill {

// A batch of failed probes. They are answered together, so that their memory accesses overlap: from
// the cache's ring, else by the fold, else by the model. Then the cache learns them.
class Misses {
 public:
  struct Answer {
    Word word;
    u32 whole_only_id;  // what the word is as a whole pre-token, if that differs; else
                        // Fold::kAbsent
    u32 fold_slot;
    u64 hash;
    WordCache::Slot* slot;  // the one that it claimed, or null
  };

  // Starts a batch of `count` words with at most `bytes` in all.
  void start(size_t count, size_t bytes);

  // Adds a word. The answer is valid after `resolve`, and repeats of the word share it.
  const Answer* add(Bytes word, WordCache& cache, const Fold& fold);

  void resolve(WordCache& cache, const Fold& fold, const Model& model, Counters& counters);

  void trim() { ids_.trim(); }

 private:
  Buffer<Answer> answers_;
  Buffer<u32> ids_;
  Buffer<Answer*> open_;
  Buffer<Word*> unfolded_;
};

}  // namespace bitmill
