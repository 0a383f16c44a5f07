#pragma once

#include "core/buffer.h"
#include "core/image.h"

namespace bitmill {

struct DecodeOptions {
  bool skip_special_tokens;
  bool skip_unknown_ids;
};

// Ids to bytes.
class Decoder {
 public:
  explicit Decoder(const Image& image)
      : spellings_(image.array<Spelling>("spellings")), overflow_(image.array<u8>("overflow")) {}

  // Appends the bytes of `ids`. Returns how many it took: fewer than all if one is unknown.
  size_t decode(std::span<const i64> ids, DecodeOptions options, Buffer<u8>& to) const;

 private:
  // An ordinary token of up to 15 bytes lies in place, with its size as `kind`. Of any other,
  // `bytes` holds the offset and size in `overflow_`.
  struct Spelling {
    u8 bytes[15];
    u8 kind;
  };
  enum Kind : u8 { kLong = 16, kSpecial, kUnknown };

  std::span<const Spelling> spellings_;
  Bytes overflow_;
};

}  // namespace bitmill
