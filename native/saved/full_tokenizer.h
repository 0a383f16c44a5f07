#pragma once

#include "saved/detokenizer.h"
#include "saved/lexicon.h"
#include "saved/offsets.h"
#include "saved/tokenizer.h"
#include "tokenizer/aligner.h"

namespace bitmill::saved {

struct BatchWithOffsets : EncodedBatch {
  Buffer<i64> offsets;  // two for each id, in bytes of its text
};

// A Tokenizer with all that the image's "standalone" section adds, for the C interface. Any number
// of threads may use it at once.
class FullTokenizer {
 public:
  // As Tokenizer's. It throws VersionError if that section is missing, or of another release.
  FullTokenizer(Bytes image, const std::string& instruction_set);

  EncodeOptions usual_options() const { return plain_.usual_options(); }

  EncodedBatch encode(std::span<const Text> texts, EncodeOptions options, size_t threads) const;
  BatchWithOffsets encode_with_offsets(std::span<const Text> texts, EncodeOptions options,
                                       size_t threads) const;
  // Holds the ids of only a few texts at a time.
  std::vector<u64> count(std::span<const Text> texts, EncodeOptions options, size_t threads) const;

  // Throws UnsupportedError if the decoders run only in Python.
  const Detokenizer& detokenizer() const;
  const Decoder& decoder() const { return plain_.decoder_; }
  const Lexicon& lexicon() const { return lexicon_; }

  std::optional<u32> bos_id, eos_id, pad_id;

 private:
  Image section(const std::string& name) const;

  Tokenizer plain_;
  Lexicon lexicon_;
  OffsetFinisher finisher_;
  Aligner aligner_;
  std::span<const u32> prefix_, suffix_;  // the template's ids
  std::optional<Detokenizer> detokenizer_;
};

}  // namespace bitmill::saved
