#pragma once

#include <vector>

#include "core/image.h"
#include "tokenizer/model/key.h"
#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// The entries that answer a word outright. It is immutable and complete, and stands behind the
// word cache. A look-up has three stages, so that a batch of them can overlap their cache misses.
class Fold {
 public:
  // Marks the id of an entry that merges cannot reach. It answers a whole pre-token, and never a
  // part that a safe cut has made.
  static constexpr u32 kWholeOnly = u32{1} << 31;
  static constexpr u32 kAbsent = ~u32{0};

  struct Tables {
    std::vector<u32> slots;    // probed linearly: 0, or a record's offset << 7 | 7 bits of the hash
    std::vector<u32> records;  // each {id, size, the bytes...}
  };

  // Leaves out the entries whose id is kAbsent.
  static Tables build(Entries entries, std::span<const u32> ids);

  explicit Fold(const Image& image)
      : slots_(image.array<u32>("slots")),
        records_(image.data<u32>("records")),
        longest_(image.scalar("longest")) {}

  size_t longest() const { return longest_; }

  void prefetch_slot(u64 hash) const { prefetch(&slots_[home(hash, slots_.size())]); }

  // The first slot that is empty or may hold the word.
  size_t candidate(u64 hash) const { return candidate(hash, home(hash, slots_.size())); }
  void prefetch_record(size_t slot) const { prefetch(record(slot)); }

  u32 find(Bytes word, u64 hash, size_t slot) const {
    for (; slots_[slot]; slot = candidate(hash, slot + 1)) {
      const u32* found = record(slot);
      if (same_bytes(word, {reinterpret_cast<const u8*>(found + 2), found[1]})) return found[0];
    }
    return kAbsent;
  }

 private:
  static constexpr int kTagBits = 7;
  static constexpr u32 kTagMask = (1 << kTagBits) - 1;

  static size_t home(u64 hash, size_t slots) { return (hash >> 32) * slots >> 32; }
  static u32 tag(u64 hash) { return hash >> 32 & kTagMask; }
  const u32* record(size_t slot) const { return records_ + (slots_[slot] >> kTagBits); }

  size_t candidate(u64 hash, size_t slot) const {
    for (;; ++slot) {
      slot &= slots_.size() - 1;
      if (!slots_[slot] || (slots_[slot] & kTagMask) == tag(hash)) return slot;
    }
  }

  std::span<const u32> slots_;
  const u32* records_;
  size_t longest_;
};

}  // namespace bitmill
