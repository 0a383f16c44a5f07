#pragma once

#include "tokenizer/encoder.h"

namespace bitmill {

// Tokens and where they stand, for several texts end to end.
struct Aligned {
  Buffer<u32> ids;
  Buffer<i64> offsets;  // two for each token, in characters of its text
  Buffer<i64> words;    // the number of its piece
  Buffer<i64> ends;     // of each text's tokens
};

// Encodes as usual, and then lays the tokens over their pieces by their sizes. The steps have noted
// from which character each byte stems.
class Aligner {
 public:
  // The tables are those of compiler/aligner.py.
  Aligner(const Image& image, const Encoder& encoder);

  void align(Text text, bool parse_special_tokens, bool finds_added_tokens, Aligned& to,
             Poll& poll) const;

  Aligned align_batch(std::span<const Text> texts, bool parse_special_tokens, size_t threads,
                      Poll poll) const;

 private:
  class Walk;

  // The values of `sizes_` that are no size.
  enum Kind : u8 { kOneUnit = 251, kWholePiece, kUnknownRun, kByteOfRun, kLong };

  Bytes spelling(u32 id) const {
    return id < sizes_.size() ? spellings_.subspan(starts_[id], starts_[id + 1] - starts_[id])
                              : Bytes();
  }

  const Encoder& encoder_;
  Bytes sizes_, spellings_;  // by id
  Indices starts_;
  size_t word_prefix_, part_prefix_, suffix_;  // bytes of a token that are not in the text
  bool unit_is_byte_;
  bool has_seams_in_words_;
};

}  // namespace bitmill
