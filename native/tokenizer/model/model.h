#pragma once

#include <memory>

#include "core/image.h"
#include "tokenizer/counters.h"
#include "tokenizer/kernels.h"

namespace bitmill {

// A piece that the word cache did not have.
struct Word {
  Bytes bytes;
  u32* ids;  // room for the model's `ids_per_byte` for each byte
  u32 count = 0;
  // The ids hold only if the word begins its pre-token. Elsewhere, `Model::encode_after` decides.
  bool fragile = false;
  u64 starts = 0;  // after merging in lockstep: a bit for the first unit of each token
};

// What lies between a fragile word and the last place where its pre-token's score was known.
struct Context {
  double score;  // at that place
  Bytes text;
  std::span<const u32> ids;  // of the text; empty if they are not at hand
};

class Model {
 public:
  virtual ~Model() = default;

  // Turns a batch of words into ids, each by itself. It may reorder `words`.
  virtual void encode(std::span<Word*> words, Counters& counters) const = 0;

  // Encodes a fragile word that a safe cut separated from its context. Returns the score after it.
  virtual double encode_after(Context, Word&) const { return 0; }

  virtual size_t ids_per_byte() const { return 1; }

  // Whether the model accepts words that are not valid UTF-8.
  virtual bool takes_any_bytes() const { return false; }
};

using ModelPointer = std::unique_ptr<const Model>;

// The model of whichever family the image names.
ModelPointer make_model(const Image& image, const Kernels& kernels);

ModelPointer char_bpe_model(const Image& image, const Kernels& kernels);
ModelPointer longest_match_model(const Image& image);
ModelPointer unigram_model(const Image& image);
ModelPointer word_level_model(const Image& image);
ModelPointer word_piece_model(const Image& image);

// Throws the InputError for text that needs an unknown token, in a vocabulary that has none.
[[noreturn]] void throw_unknown(Bytes text);

}  // namespace bitmill
