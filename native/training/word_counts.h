#pragma once

#include <vector>

#include "core/buffer.h"

namespace bitmill::training {

// Distinct words, and how often each occurs. Frequent words arrive early, and so lie together.
class WordCounts {
 public:
  // Reads up to 7 bytes past the word.
  void add(Bytes word, u64 count);

  // Adds each of up to kBatch words once, with their misses of the cache side by side.
  static constexpr size_t kBatch = 64;
  void add_each(std::span<const Bytes> words);

  // Takes over the words of `other`, and leaves it empty.
  void absorb(WordCounts& other);

  // Keeps the `most` most frequent words, in that order, and words of one count in byte order.
  void keep_most_frequent(size_t most);

  // The words and counts as bytes for `add_packed`. A word always goes to the same of the parts.
  std::vector<std::vector<u8>> pack(size_t parts) const;
  void add_packed(Bytes packed);

  // The sum of the counts.
  u64 occurrences() const;

  size_t size() const { return words_.size(); }
  size_t bytes() const { return text_.size(); }
  Bytes word(size_t index) const { return {text_.data() + words_[index].at, words_[index].size}; }
  u64 count(size_t index) const { return words_[index].count; }

 private:
  struct Word {
    u64 head;  // its first eight bytes
    u64 count;
    u32 at, size;
  };

  struct Slot {
    u32 hash;  // the high half, so that neither growing nor a collision reads the word
    u32 word;  // its index plus one, or zero
  };

  size_t home_of(u32 hash) const { return static_cast<size_t>(u64{hash} * slots_.size() >> 32); }
  Slot& slot_of(Bytes word, u32 hash);
  void add(Bytes word, u32 hash, u64 count);
  void grow();

  Buffer<u8> text_;
  Buffer<Word> words_;
  std::vector<Slot> slots_ = std::vector<Slot>(1024);
};

}  // namespace bitmill::training
