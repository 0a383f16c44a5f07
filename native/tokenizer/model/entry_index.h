#pragma once

#include <string_view>
#include <vector>

#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// Finds entries by their bytes, for the table builders. Of equal entries the last counts.
class EntryIndex {
 public:
  static constexpr u32 kAbsent = ~u32{0};

  EntryIndex(Entries entries, std::span<const u32> chosen)
      : entries_(entries), slots_(std::bit_ceil(2 * chosen.size() + 2)) {
    for (const u32 entry : chosen) {
      const size_t hash = hash_of(entries[entry]);
      slots_[place(entries[entry], hash)] = {entry, static_cast<u32>(hash >> 32)};
    }
  }

  u32 find(Bytes key) const { return slots_[place(key, hash_of(key))].entry; }

 private:
  struct Slot {
    u32 entry = kAbsent, tag = 0;
  };

  static size_t hash_of(Bytes key) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), key.size()});
  }

  // The key's slot, or the free one that it would take.
  size_t place(Bytes key, size_t hash) const {
    for (size_t at = hash;; ++at) {
      const auto [entry, tag] = slots_[at &= slots_.size() - 1];
      if (entry == kAbsent || (tag == hash >> 32 && same_bytes(entries_[entry], key))) return at;
    }
  }

  Entries entries_;
  std::vector<Slot> slots_;
};

}  // namespace bitmill
