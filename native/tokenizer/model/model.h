#pragma once

#include "tokenizer/counters.h"

namespace bitmill {

// A piece that the word cache did not have.
struct Word {
  Bytes bytes;
  u32* ids;  // room for as many as there are bytes
  u32 count;
};

// Turns a batch of words into ids, each by itself. It may reorder `words`.
class Model {
 public:
  virtual ~Model() = default;
  virtual void encode(std::span<Word*> words, Counters& counters) const = 0;
};

}  // namespace bitmill
