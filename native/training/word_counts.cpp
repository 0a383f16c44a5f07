#include "training/word_counts.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "core/errors.h"

namespace bitmill::training {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 31;
constexpr size_t kWordsAhead = 8;

struct PackedWord {
  u64 count, size;
};

u64 eight_bytes(Bytes word, size_t at) {
  const u8* keep = mask_of_first(std::min<size_t>(word.size() - at, 8));
  return load<u64>(word.data() + at) & load<u64>(keep);
}

u32 hash_of(Bytes word) {
  u64 hash = word.size();
  for (size_t at = 0; at < word.size(); at += 8) {
    hash = (std::rotl(hash, 29) ^ eight_bytes(word, at)) * 0x9E3779B97F4A7C15;
  }
  return static_cast<u32>(hash >> 32);
}

}  // namespace

inline WordCounts::Slot& WordCounts::slot_of(Bytes text, u32 hash) {
  const u64 head = eight_bytes(text, 0);
  for (size_t at = home_of(hash);; at = (at + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[at];
    if (!slot.word) return slot;
    if (slot.hash != hash) continue;
    const Word& known = words_[slot.word - 1];
    if (known.head == head && known.size == text.size() &&
        (text.size() <= 8 || same_bytes(word(slot.word - 1), text))) {
      return slot;
    }
  }
}

void WordCounts::add(Bytes text, u64 count) { add(text, hash_of(text), count); }

void WordCounts::add_each(std::span<const Bytes> words) {
  u32 hashes[kBatch];
  for (size_t i = 0; i < words.size(); ++i)
    prefetch(&slots_[home_of(hashes[i] = hash_of(words[i]))]);
  for (size_t i = 0; i < words.size() && size(); ++i)
    prefetch(&words_[std::max(slots_[home_of(hashes[i])].word, 1u) - 1]);
  for (size_t i = 0; i < words.size(); ++i) add(words[i], hashes[i], 1);
}

inline void WordCounts::add(Bytes text, u32 hash, u64 count) {
  Slot& slot = slot_of(text, hash);
  if (slot.word) {
    words_[slot.word - 1].count += count;
    return;
  }
  if (bytes() + text.size() > kMaxBytes) {
    throw LimitError("the distinct words take more than the limit of 2 GiB; set max_words");
  }
  const auto at = static_cast<u32>(bytes());
  text_.append(text);
  words_.push({eight_bytes(text, 0), count, at, static_cast<u32>(text.size())});
  slot = {hash, static_cast<u32>(size())};
  if (2 * size() > slots_.size()) grow();
}

void WordCounts::grow() {
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (!slot.word) continue;
    size_t at = home_of(slot.hash);
    while (slots_[at].word) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

void WordCounts::absorb(WordCounts& other) {
  for (size_t index = 0; index < other.size(); ++index) {
    if (index + kWordsAhead < other.size()) {
      __builtin_prefetch(&slots_[home_of(hash_of(other.word(index + kWordsAhead)))]);
    }
    add(other.word(index), other.count(index));
  }
  other = WordCounts();
}

void WordCounts::keep_most_frequent(size_t most) {
  std::vector<u32> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](u32 a, u32 b) {
    if (count(a) != count(b)) return count(a) > count(b);
    return std::ranges::lexicographical_compare(word(a), word(b));
  });
  order.resize(std::min(most, size()));
  WordCounts kept;
  for (const u32 index : order) kept.add(word(index), count(index));
  *this = std::move(kept);
}

std::vector<std::vector<u8>> WordCounts::pack(size_t parts) const {
  std::vector<std::vector<u8>> packed(parts);
  for (size_t index = 0; index < size(); ++index) {
    const Bytes text = word(index);
    const PackedWord header{count(index), text.size()};
    std::vector<u8>& part = packed.at(hash_of(text) % std::max<size_t>(parts, 1));
    const size_t at = part.size();
    part.resize(at + sizeof header + text.size());
    std::memcpy(part.data() + at, &header, sizeof header);
    std::ranges::copy(text, part.data() + at + sizeof header);
  }
  return packed;
}

void WordCounts::add_packed(Bytes packed) {
  Buffer<u8> padded;
  padded.append(packed);
  for (size_t at = 0; at + sizeof(PackedWord) <= packed.size();) {
    const auto header = load<PackedWord>(padded.data() + at);
    at += sizeof header;
    if (header.size > packed.size() - at) throw std::out_of_range("a packed word is cut short");
    add({padded.data() + at, static_cast<size_t>(header.size)}, header.count);
    at += static_cast<size_t>(header.size);
  }
}

u64 WordCounts::occurrences() const {
  u64 sum = 0;
  for (const Word& each : words_.view()) sum += each.count;
  return sum;
}

}  // namespace bitmill::training
