#pragma once

#include "tokenizer/encoder.h"

namespace bitmill {

// The tokens of several texts and their positions, concatenated.
struct Aligned {
  Buffer<u32> ids;
  Buffer<i64> offsets;  // two for each token, in characters of its text
  Buffer<i64> words;    // for each token, the number of its piece
  Buffer<i64> ends;     // for each text, the index after its last token
};

// Computes offsets. It encodes as usual, and then lays the tokens over their pieces by their sizes.
// The steps record which character of the caller's text each byte came from.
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

  // The values of `sizes_` that are not sizes, but say what the token covers:
  //   kOneUnit      one unknown byte or character
  //   kWholePiece   the rest of its piece
  //   kUnknownRun   a run of unknown bytes or characters
  //   kByteOfRun    a byte-fallback token, which spans the whole run that fell back
  //   kLong         its spelling, whose size is too large for the table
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
