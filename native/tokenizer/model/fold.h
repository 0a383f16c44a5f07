#pragma once

#include <vector>

#include "tokenizer/model/model.h"
#include "tokenizer/model/vocabulary.h"
#include "tokenizer/model/word_table.h"

namespace bitmill {

// The entries whose ids, as whole words, are known at compile time. They seed the word cache, and
// the model would find most of them anyway. The exceptions are entries that only a whole-word rule
// reaches. The cache may lose them, so they have a complete table, which every miss consults.
class Fold {
 public:
  // This bit is set in the id of an exception that safe cuts could also produce, as part of a
  // longer pre-token. The whole-word rule does not apply to such a part, and the cache cannot tell
  // the two apart.
  static constexpr u32 kAmbiguous = u32{1} << 31;
  static constexpr u32 kAbsent = ~u32{0};

  struct Packed {
    std::vector<u32> records, hashes;
  };

  // A record for each of the `chosen` entries, in that order.
  static Packed pack(Entries entries, std::span<const u32> chosen, std::span<const u32> ids);

  // The same, with the ids that the model gives to each entry's bytes.
  static Packed pack(Entries entries, std::span<const u32> chosen, const Model& model);

  explicit Fold(const Image& image);

  WordTable::Seeds seeds() const { return seeds_; }

  // The length of the longest exception.
  size_t longest() const { return longest_; }

  void prefetch_exception(u32 hash) const { prefetch(&slots_[hash >> shift_]); }

  u32 find_exception(Bytes word, u32 hash) const {
    for (size_t at = hash >> shift_; slots_[at]; at = (at + 1) & (slots_.size() - 1)) {
      const u32 entry = slots_[at] - 1;
      if (same_bytes(exceptions_[entry], word)) return exception_ids_[entry];
    }
    return kAbsent;
  }

 private:
  WordTable::Seeds seeds_;
  Entries exceptions_;
  const u32* exception_ids_;
  std::vector<u32> slots_;  // probed linearly: 0, or 1 + the index of an exception
  int shift_;
  size_t longest_ = 0;
};

}  // namespace bitmill
