#pragma once

#include <utility>
#include <vector>

#include "core/types.h"

namespace bitmill::training {

// A hash table from two tokens to their count. Nothing is ever removed.
class PairCounts {
 public:
  static constexpr u64 kVacant = ~u64{0};

  struct Entry {
    u64 ids = kVacant;  // the left token in the high half
    u64 count = 0;
    u32 list = 0;  // for the owner's use
  };

  void prefetch(u64 ids) const { __builtin_prefetch(&entries_[home_of(ids)]); }

  Entry* find(u64 ids) {
    Entry& entry = slot_of(ids);
    return entry.ids == ids ? &entry : nullptr;
  }

  Entry& find_or_add(u64 ids) {
    if (Entry* known = find(ids)) return *known;
    if (2 * ++size_ > entries_.size()) grow();
    return slot_of(ids) = {ids};
  }

  // With the vacant ones, whose count is zero.
  std::span<const Entry> entries() const { return entries_; }

 private:
  size_t home_of(u64 ids) const { return ids * 0x9E3779B97F4A7C15 >> shift_; }

  Entry& slot_of(u64 ids) {
    for (size_t at = home_of(ids);; at = (at + 1) & (~u64{0} >> shift_)) {
      if (entries_[at].ids == ids || entries_[at].ids == kVacant) return entries_[at];
    }
  }

  void grow() {
    --shift_;
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.ids != kVacant) slot_of(entry.ids) = entry;
    }
  }

  int shift_ = 64 - 8;
  std::vector<Entry> entries_ = std::vector<Entry>(256);
  size_t size_ = 0;
};

}  // namespace bitmill::training
