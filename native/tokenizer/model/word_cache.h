#pragma once

#include <optional>

#include "core/system.h"
#include "tokenizer/model/key.h"

namespace bitmill {

// One thread's memory of words and their ids, of a fixed size. A word has one slot that it can be
// in, and takes that from whichever word had it, so a probe is always one cache line.
class WordCache {
 public:
  // Longer words seldom repeat.
  static constexpr size_t kMaxWordBytes = 256;

  struct alignas(64) Slot {
    static constexpr size_t kMaxIds = 7;

    Key key;
    u32 ids[kMaxIds];
    u32 count;  // if 0, `ids` holds a note instead: who claimed the slot, and where it spilled to

    u32 claimant() const { return ids[0]; }
    u64 spilled_at() const { return load<u64>(ids + 1); }
  };

  // The slots, small enough to be kept in registers.
  struct Slots {
    Slot* first;
    u64 count;

    Slot* of(u64 hash) const { return first + ((hash >> 32) * count >> 32); }
  };

  explicit WordCache(size_t bytes);

  Slots slots() const { return slots_; }

  // Marks a slot as being worked out by `claimant`, so that repeats of the word can share the work.
  static void claim(Slot& slot, const Key& key, u32 claimant) { slot = {key, {claimant}, 0}; }

  // Fills a claimed slot. `ids` must be followed by readable memory.
  void remember(Slot& slot, Bytes word, std::span<const u32> ids) {
    if (word.size() <= Key::kMaxExact && ids.size() - 1 < Slot::kMaxIds) [[likely]] {
      std::memcpy(slot.ids, ids.data(), sizeof slot.ids);
      slot.count = static_cast<u32>(ids.size());
    } else {
      spill(slot, word, ids);
    }
  }

  // The ids of a word that did not fit in its slot, unless newer ones have overwritten them.
  std::optional<std::span<const u32>> recall(const Slot& slot, Bytes word) const;

 private:
  void spill(Slot& slot, Bytes word, std::span<const u32> ids);

  Pages memory_;
  Slots slots_;
  // What does not fit in a slot goes round a ring, as {bytes, ids, the ids..., the bytes...}.
  std::span<u32> ring_;
  u64 written_;  // counts every turn of the ring, and starts past the first so that 0 is stale
};

}  // namespace bitmill
