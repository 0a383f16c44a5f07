#pragma once

#include <vector>

#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// Finds entries by their bytes, for the table builders. Of equal entries the last counts.
class EntryIndex {
 public:
  static constexpr u32 kAbsent = ~u32{0};

  EntryIndex(Entries entries, std::span<const u32> chosen)
      : entries_(entries), slots_(2 * chosen.size() + 1) {
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (i + kAhead < chosen.size()) prefetch(home_of(entries[chosen[i + kAhead]]));
      const Bytes key = entries[chosen[i]];
      const u64 digest = digest_of(key);
      slots_[place(key, digest)] = {digest, static_cast<u32>(key.size()), chosen[i]};
    }
  }

  u32 find(Bytes key) const { return slots_[place(key, digest_of(key))].entry; }

  std::vector<u32> find_all(Entries keys) const {
    std::vector<u32> found(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (i + kAhead < keys.size()) prefetch(home_of(keys[i + kAhead]));
      found[i] = find(keys[i]);
    }
    return found;
  }

 private:
  static constexpr size_t kAhead = 16;

  // A key of up to 8 bytes is identified by its size and digest, so its bytes are never compared.
  struct Slot {
    u64 digest = 0;
    u32 size = 0, entry = kAbsent;
  };

  static u64 mix(u64 bits) { return (bits ^ bits >> 32) * 0x9E3779B97F4A7C15; }

  static u64 digest_of(Bytes key) {
    const u8* const bytes = key.data();
    const size_t size = key.size();
    if (size < 4) return size ? bytes[0] | bytes[size / 2] << 8 | bytes[size - 1] << 16 : 0;
    if (size <= 8) return load<u32>(bytes) | u64{load<u32>(bytes + size - 4)} << 32;
    u64 digest = load<u64>(bytes + size - 8);
    for (size_t at = 0; at + 8 < size; at += 8) digest = mix(digest) + load<u64>(bytes + at);
    return digest;
  }

  size_t home(u64 digest, size_t size) const {
    return (mix(mix(digest) + size) >> 32) * slots_.size() >> 32;
  }

  const Slot* home_of(Bytes key) const { return &slots_[home(digest_of(key), key.size())]; }

  // The key's slot, or the free one that it would take.
  size_t place(Bytes key, u64 digest) const {
    for (size_t at = home(digest, key.size());;) {
      const Slot& slot = slots_[at];
      if (slot.entry == kAbsent || (slot.digest == digest && slot.size == key.size() &&
                                    (slot.size <= 8 || same_bytes(entries_[slot.entry], key)))) {
        return at;
      }
      if (++at == slots_.size()) at = 0;
    }
  }

  Entries entries_;
  std::vector<Slot> slots_;
};

}  // namespace bitmill
