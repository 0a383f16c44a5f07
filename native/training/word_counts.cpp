#include "training/word_counts.h"

#include "core/errors.h"

namespace bitmill::training {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 31;

u64 eight_bytes(Bytes word, size_t at) {
  const u8* keep = mask_of_first(std::min<size_t>(word.size() - at, 8));
  return load<u64>(word.data() + at) & load<u64>(keep);
}

u64 hash_of(Bytes word) {
  u64 hash = word.size();
  for (size_t at = 0; at < word.size(); at += 8) {
    hash = (std::rotl(hash, 29) ^ eight_bytes(word, at)) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

}  // namespace

inline u32& WordCounts::slot_of(Bytes text) {
  const u64 head = eight_bytes(text, 0), mask = slots_.size() - 1;
  for (size_t at = hash_of(text) >> std::countl_zero(mask);; at = (at + 1) & mask) {
    u32& slot = slots_[at];
    if (!slot) return slot;
    const Word& known = words_[slot - 1];
    if (known.head == head && known.size == text.size() &&
        (text.size() <= 8 || same_bytes(word(slot - 1), text))) {
      return slot;
    }
  }
}

void WordCounts::add(Bytes text, u64 count) {
  u32& slot = slot_of(text);
  if (slot) {
    words_[slot - 1].count += count;
    return;
  }
  if (bytes() + text.size() > kMaxBytes) {
    throw LimitError("the distinct words take more than the limit of 2 GiB; train on a sample");
  }
  const auto at = static_cast<u32>(bytes());
  text_.append(text);
  words_.push_back({eight_bytes(text, 0), count, at, static_cast<u32>(text.size())});
  slot = static_cast<u32>(size());
  if (2 * size() > slots_.size()) grow();
}

void WordCounts::grow() {
  slots_.assign(2 * slots_.size(), 0);
  for (u32 index = 0; index < size(); ++index) slot_of(word(index)) = index + 1;
}

void WordCounts::absorb(WordCounts& other) {
  for (size_t index = 0; index < other.size(); ++index) add(other.word(index), other.count(index));
  other = WordCounts();
}

}  // namespace bitmill::training
