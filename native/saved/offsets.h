#pragma once

#include "core/buffer.h"
#include "core/image.h"

namespace bitmill::saved {

// Makes the aligner's offsets final: trims their spaces as alignment.py does, and turns characters
// into bytes.
class OffsetFinisher {
 public:
  explicit OffsetFinisher(const Image& trims);

  // `offsets` has two for each of a text's ids.
  void finish(Bytes text, std::span<const u32> ids, std::span<i64> offsets) const;

 private:
  class Cursor;
  struct Spaces {
    i64 leading, trailing;
  };

  Spaces spaces_of(u32 id, i64 begin, i64 end, Cursor& cursor) const;

  Bytes passes_;    // for each, whether it spares a single space at the start of the text
  Indices spaces_;  // two for each id, each plus one; 0 if they must be counted in the text
  std::span<const u32> characters_;  // those that count as spaces
};

}  // namespace bitmill::saved
