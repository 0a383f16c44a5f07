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
      : spellings_(image.array<Spelling>("spellings")),
        overflow_(image.array<u8>("overflow")),
        openings_(image.array<u8>("openings")) {}

  // Appends the bytes of `ids`. Returns how many it took: fewer than all if one is unknown.
  size_t decode(std::span<const i64> ids, DecodeOptions options, Buffer<u8>& to) const;

  // A text may begin otherwise than its tokens are spelled. This takes the next id at its start,
  // and says how many of that one's bytes to drop, or one of the values below.
  u8 opening(i64 id, DecodeOptions options) const {
    const bool listed = static_cast<u64>(id) < std::min(openings_.size(), spellings_.size());
    if (!listed) return openings_.empty() ? 0 : kStillAtStart;
    return options.skip_special_tokens && spellings_[id].kind == kSpecial ? u8{kStillAtStart}
                                                                          : openings_[id];
  }
  enum Opening : u8 { kStillAtStart = 254, kNotInTable };  // the first drops all of them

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
  Bytes openings_;  // by id; empty if a text begins like any other place
};

}  // namespace bitmill
