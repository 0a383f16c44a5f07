#pragma once

#include "core/buffer.h"

namespace bitmill {

inline bool test_bit(const u64* words, size_t at) { return words[at / 64] >> at % 64 & 1; }

// A mask of the lowest `count` bits, or of all 64 if `count` is larger.
inline u64 low_bits(size_t count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

// One bit for each position of a text, its end included.
class BitSet {
 public:
  void reset(size_t last_position) {
    const size_t count = last_position / 64 + 2;
    u64* const words = words_.reuse(count);
    std::memset(words, 0, 32);  // a short text then needs no call; the buffer has the slack
    if (count > 4) std::fill_n(words, count, 0);
    words_.advance(count);
  }

  // Adds clear bits up to `last_position`, and a spare word for `merge` to spill into.
  void extend(size_t last_position) {
    const size_t more = std::max(last_position / 64 + 2, words_.size()) - words_.size();
    std::fill_n(words_.room(more), more, 0);
    words_.advance(more);
  }

  u64* words() const { return words_.data(); }
  bool test(size_t at) const { return test_bit(words(), at); }
  void set(size_t at) { words_[at / 64] |= u64{1} << at % 64; }
  void clear(size_t at) { words_[at / 64] &= ~(u64{1} << at % 64); }

  void fill(size_t begin, size_t end, bool value) {
    for (; begin < end; begin = (begin | 63) + 1) {
      const u64 bits = low_bits(end - begin) << begin % 64;
      words_[begin / 64] = value ? words_[begin / 64] | bits : words_[begin / 64] & ~bits;
    }
  }

  // ORs `word` into the set, with its lowest bit at position `at`.
  void merge(size_t at, u64 word) {
    words_[at / 64] |= word << at % 64;
    words_[at / 64 + 1] |= word >> 1 >> (63 - at % 64);
  }

  // The first set position in [from, limit), or else `limit`.
  size_t next(size_t from, size_t limit) const {
    if (from >= limit) return limit;
    size_t index = from / 64;
    u64 word = words_[index] & ~low_bits(from % 64);
    while (!word && (index + 1) * 64 < limit) word = words_[++index];
    return std::min(limit, index * 64 + std::countr_zero(word));
  }

  // The first clear position at or after `from`. The bit at the end of the text must be clear.
  size_t next_clear(size_t from) const {
    size_t index = from / 64;
    u64 word = ~words_[index] & ~low_bits(from % 64);
    while (!word) word = ~words_[++index];
    return index * 64 + std::countr_zero(word);
  }

  // The last set position before `at`. There must be one.
  size_t previous(size_t at) const {
    size_t index = at / 64;
    u64 word = words_[index] & low_bits(at % 64);
    while (!word) word = words_[--index];
    return index * 64 + 63 - std::countl_zero(word);
  }

  void trim() { words_.trim(); }

 private:
  Buffer<u64> words_;
};

}  // namespace bitmill
