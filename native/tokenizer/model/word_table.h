#pragma once

#include <atomic>
#include <optional>

#include "core/system.h"
#include "tokenizer/model/record.h"

namespace bitmill {

// Words and their ids, in memory of a fixed size. It starts out holding the fold.
//
// Records lie end to end in the order of their arrival, so the frequent words share few cache lines
// and pages, which a table of fixed slots would scatter. A small index finds them.
//
// Threads read and add words at once, without a lock. That is safe because a record is whole before
// the index points to it, and never changes. The index changes a way at a time, and whichever value
// a reader sees leads to some whole record, whose bytes it then compares.
class WordTable {
 public:
  static constexpr size_t kMaxBytes = size_t{64} << 20;  // what a way's offset can reach
  // Longer words seldom repeat.
  static constexpr size_t kMaxWordBytes = 256;
  // The probe loop compares one vector, so a longer word misses there and is found by `find`.
  static constexpr size_t kProbeBytes = 32;
  static constexpr size_t kWays = 4;

  // The high bits of a word's hash select a bucket. Each of its ways is all ones if empty, or:
  //
  //   bits 31 to 24                   23 to 0
  //   tag: bits 12 to 5 of the hash   the record's offset, in 32-bit units
  struct alignas(16) Bucket {
    u32 ways[kWays];
  };

  // What a probe needs, small enough to be kept in registers. Between reading ways and reading
  // their records, it must call `see_records`.
  struct View {
    Bucket* buckets;
    u32* records;
    int shift;
    u32 nothing;  // the offset of a record that matches no word; all others are lower

    // A way XOR the tag is its offset if the tags agree, and above `nothing` if not.
    static u32 tag(u32 hash) { return hash >> 5 << 24; }
    Bucket& bucket(u32 hash) const { return buckets[hash >> shift]; }
    static void see_records() { std::atomic_thread_fence(std::memory_order_acquire); }
  };

  // Records, the most frequent first, and the hash of each one's word.
  struct Seeds {
    std::span<const u32> records, hashes;
  };

  // A range of record offsets that one thread has reserved.
  struct Room {
    u32 begin, end;
  };

  // The seeds fill at most half of the records and half of the ways. The rest of them are left out.
  WordTable(size_t bytes, Seeds seeds);

  View view() const { return view_; }

  std::optional<std::span<const u32>> find(Bytes word, u32 hash) const;

  // Reserves `units` of space for records, or as much as is left.
  Room reserve(size_t units);

  // Does nothing if the word does not fit. It must not have more ids than bytes, since the probe
  // loop has no room for those.
  void add(Room& room, Bytes word, u32 hash, std::span<const u32> ids);

  // A table that is too small to be worth replacing is never full.
  bool is_full() const { return used() >= view_.nothing && view_.nothing - seeded_ >= kLeastRoom; }

  // While the last quarter of the room fills, the probe notes the records that it finds.
  bool wants_hits() const { return used() > view_.nothing - (view_.nothing - seeded_) / 4; }
  void note_hits(std::span<const u32> offsets);

  // Takes over the words that were hit in a full table, as far as they fit in half of the room.
  void inherit(const WordTable& full);

 private:
  static constexpr u32 kLeastRoom = 16;

  void plant(Seeds seeds);
  size_t used() const { return used_.load(std::memory_order_relaxed); }

  Pages memory_;
  View view_;
  u32* hits_;  // a bit for each offset
  u32 seeded_ = 0;
  alignas(64) std::atomic<u64> used_{0};  // in units of the records; it may run past the end
};

}  // namespace bitmill
