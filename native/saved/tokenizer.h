#pragma once

#include "core/simd/instruction_sets.h"
#include "saved/file.h"
#include "tokenizer/decoder.h"
#include "tokenizer/encoder.h"

namespace bitmill::saved {

// Encodes and decodes with an image that `Tokenizer.save` wrote. Any number of threads may use it
// at once.
//
//   const saved::Tokenizer tokenizer(image);
//   const std::string_view texts[]{"Hello, world"};
//   const EncodedBatch batch = tokenizer.encode(texts, tokenizer.usual_options());
class Tokenizer {
 public:
  // The image is not copied. It must be aligned to 64 bytes, and must outlive this object. Throws
  // FormatError if the tokenizer has a pattern that runs only in Python.
  explicit Tokenizer(Bytes image, const std::string& instruction_set = instruction_sets().front());

  // The options that Python's `encode` uses by default.
  EncodeOptions usual_options() const { return {true, parses_special_tokens_}; }

  // The texts are UTF-8.
  EncodedBatch encode(std::span<const std::string_view> texts, EncodeOptions options,
                      size_t threads = 1) const;

  // Ids that end inside a character give its first bytes, where Python gives U+FFFD.
  std::string decode(std::span<const i64> ids, DecodeOptions options = {}) const;

 private:
  friend class FullTokenizer;

  File file_;
  Json compiled_, standalone_;  // the second is null unless it is of this release
  Image tables_, standalone_tables_;
  Splitter splitter_;
  Encoder encoder_;
  Decoder decoder_;
  bool parses_special_tokens_, decodes_;
};

}  // namespace bitmill::saved
