#pragma once

#include <optional>
#include <vector>

#include "core/system.h"
#include "tokenizer/model/record.h"

namespace bitmill {

// One thread's memory of words and their ids, of a fixed size. It starts out holding the fold.
//
// Records lie end to end in the order of their arrival, so the frequent words share few cache lines
// and pages, which a table of fixed slots would scatter. A small index finds them. When the records
// have filled their space, the cache starts over.
class WordCache {
 public:
  // Longer words seldom repeat.
  static constexpr size_t kMaxWordBytes = 256;
  // The probe loop compares one vector, so a longer word misses there and is found by `find`.
  static constexpr size_t kProbeBytes = 32;
  static constexpr size_t kWays = 4;

  // Each way is a tag from the hash << 24 | a record's offset, the newest first; or all ones.
  struct alignas(16) Bucket {
    u32 ways[kWays];
  };

  // What a probe needs, small enough to be kept in registers.
  struct View {
    Bucket* buckets;
    u32* records;
    int shift;
    u32 nothing;  // the offset of a record that matches no word; all others are lower

    // A way XOR the tag is its offset if the tags agree, and above `nothing` if not.
    static u32 tag(u32 hash) { return hash >> 5 << 24; }
    Bucket& bucket(u32 hash) const { return buckets[hash >> shift]; }
  };

  // Records, the most frequent first, and the hash of each one's word.
  struct Seeds {
    std::span<const u32> records, hashes;
  };

  // The seeds may take half of the room.
  WordCache(size_t bytes, Seeds seeds);

  View view() const { return view_; }

  // The ids last until the next call of `remember`.
  std::optional<std::span<const u32>> find(Bytes word, u32 hash) const {
    u32 offset = view_.nothing;
    for (const u32 way : view_.bucket(hash).ways) offset = std::min(offset, way ^ View::tag(hash));
    const Record record(view_.records + offset);
    return same_bytes(record.word(), word) ? std::optional(record.ids()) : std::nullopt;
  }

  // Unless there are more ids than bytes: the probe loop has no room for those.
  void remember(Bytes word, u32 hash, std::span<const u32> ids);

 private:
  void start_over();

  Seeds seeds_;
  size_t bucket_count_;
  u32 room_;  // for all records, in their units
  Pages memory_;
  View view_;
  u32 seeded_ = 0;
  u32 used_ = 0;  // in units of the records
};

}  // namespace bitmill
