#pragma once

#include "core/buffer.h"
#include "tokenizer/model/fold.h"
#include "tokenizer/model/model.h"
#include "tokenizer/model/word_table.h"

namespace bitmill {

// A batch of failed probes, which the model answers together.
class Misses {
 public:
  struct Answer {
    Word word;
    // The word's id when it is a whole pre-token, if that differs. Otherwise Fold::kAbsent.
    u32 id_if_whole;
    u32 hash;
  };

  // Starts a batch of `count` words with at most `bytes` in all.
  void start(size_t count, size_t bytes, size_t ids_per_byte);

  // Adds a word. `hash` need be valid only if the word is short enough for the probe loop. The
  // answer is valid after `resolve`, and repeats of the word share it.
  const Answer* add(Bytes word, u32 hash, const WordTable& table, const Fold& fold);

  // Encodes the unanswered words with the model, and adds the cacheable ones to the table.
  void resolve(const Model& model, WordTable& table, Counters& counters);

  void trim() { ids_.trim(); }

 private:
  static constexpr int kRecentBits = 10;

  size_t ids_per_byte_ = 1;
  Buffer<Answer> answers_;
  Buffer<u32> ids_;
  Buffer<Word*> open_;
  Buffer<const Answer*> to_learn_;
  // By hash: the index of an answer, perhaps of an earlier batch.
  u16 recent_[1 << kRecentBits] = {};
};

}  // namespace bitmill
