#pragma once

#include "core/buffer.h"
#include "core/image.h"

namespace bitmill {

struct DecodeOptions {
  bool skip_special_tokens;
  bool skip_unknown_ids;
};

// Turns ids into bytes, with the tables of compiler/decoder.py.
class Decoder {
 public:
  explicit Decoder(const Image& image)
      : spellings_(image.array<Spelling>("spellings")),
        overflow_(image.array<u8>("overflow")),
        openings_(image.array<u8>("openings")) {}

  // Appends the bytes of `ids`. Returns how many it took: fewer than all if one is unknown.
  size_t decode(std::span<const i64> ids, DecodeOptions options, Buffer<u8>& to) const;

  size_t size() const { return spellings_.size(); }
  // Whether an id has the same bytes under all options.
  bool is_ordinary(u64 id) const { return id < size() && spellings_[id].kind <= kLong; }

  void prefetch_spelling(i64 id) const {
    prefetch(spellings_.data() + std::min<u64>(id, spellings_.size()));
  }

  // Tracks the start of a text, where a token may lose leading bytes, such as a space.
  class Start {
   public:
    // The number of leading bytes to remove from the output.
    size_t dropped() const { return dropped_; }
    // Whether the table covers this start. If not, the decoding rules must run in Python.
    bool is_in_table() const { return opening_ != kNotInTable; }
    // Whether the text has begun, so that later tokens need no special treatment.
    bool is_over() const { return opening_ != kStillAtStart; }

   private:
    friend Decoder;
    size_t dropped_ = 0;
    u8 opening_ = kStillAtStart;
  };

  // Decodes the next ids of a text, and updates `start`. `to` must hold the text's bytes so far.
  size_t decode(std::span<const i64> ids, DecodeOptions options, Buffer<u8>& to,
                Start& start) const;

 private:
  // An id's opening is the number of bytes that it loses at the start of a text, or one of these.
  enum Opening : u8 { kStillAtStart = 254, kNotInTable };  // kStillAtStart drops all of its bytes
  u8 opening(i64 id, DecodeOptions options) const;

  // One 16-byte row for each id, so that a token is decoded by one vector copy.
  //
  //                   bytes 0 to 3   bytes 4 to 7   bytes 8 to 14   byte 15
  //   short token     the token's own bytes, up to 15 of them       its size
  //   long or added   offset         size           unused          kLong or kSpecial
  //   unknown id      unused                                        kUnknown
  //
  // The offset and size give the token's place in `overflow_`.
  struct Spelling {
    u8 bytes[15];
    u8 kind;
  };
  enum Kind : u8 { kLong = 16, kSpecial, kUnknown };

  std::span<const Spelling> spellings_;
  Bytes overflow_;
  Bytes openings_;  // by id; empty if the start of a text needs no special treatment
};

}  // namespace bitmill
