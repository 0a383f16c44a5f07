#pragma once

#include <cmath>
#include <vector>

#include "core/system.h"
#include "forest/rank_tables.h"
#include "forest/rows.h"

namespace bitmill::forest {

inline constexpr size_t kMaxBlockRows = 256;

struct NumericSlots {
  u32* words[2];
  i8* bytes[2];
};

// The kernel that fills them. It may read kMaxBlockRows values.
using BinNumbers = void(std::span<const double> thresholds, const double* values, size_t count,
                        NumericSlots to);

// Scratch memory with the words that splits test, for a block of rows. It is stored slot by slot:
//
//   words   [slot 0: row 0, row 1, ...][slot 1: row 0, row 1, ...] ...   at slot * stride + row
//   bytes   for the slots below `numeric_end` only                       at slot * capacity + row
class Bins {
 public:
  // The word of a value with `below` thresholds below it. `side` is where a missing one goes.
  static u32 to_word(double value, u32 below, u32 threshold_count, u32 side) {
    return std::isnan(value) ? side * (threshold_count + 1) : below + 1;
  }

  // A numeric slot also has a byte for each row: its word, capped at this value, minus 128.
  static constexpr u32 kLargestByte = 255;
  static i8 to_byte(u32 word) { return static_cast<i8>(std::min(word, kLargestByte) - 128); }

  // Whether a test gives the same result on the bytes.
  static bool fits_bytes(u32 slot, u32 bound, u32 numeric_end) {
    return (slot < numeric_end) & (bound < kLargestByte);
  }

  Bins(const RankTables& tables, size_t capacity, BinNumbers* bin_numbers);

  size_t capacity() const { return capacity_; }
  size_t stride() const { return stride_; }
  u32 numeric_end() const { return tables_.numeric_end; }
  size_t slot_count() const { return tables_.slot_count(); }
  bool has_short_words() const { return tables_.has_short_words; }
  const u32* words() const { return words_; }
  const i8* bytes() const { return bytes_; }

  // Fills one input's slots for rows 0 to `count` - 1, from the caller's rows starting at `first`.
  void fill(size_t input, const Rows& rows, size_t first, size_t count);

  // Fills row 0 from the caller's `row`, for every numeric input.
  void fill_numbers(const Rows& rows, size_t row);

  // Gives all rows the bytes, but not the words, that a numeric input has in the one row of `from`.
  void repeat_bytes(size_t input, const Bins& from);

 private:
  void read(const Input& input, const Rows& rows, size_t first, size_t count, double* to) const;
  void fill_numeric(const Input& input, const double* values, size_t count);
  template <class Slot>
  void fill_codes(const Input& input, const u32* codes, size_t count, u32* last_codes);

  const RankTables& tables_;
  BinNumbers* bin_numbers_;
  size_t capacity_, stride_;
  Pages memory_;
  u32* words_;
  i8* bytes_;
  std::vector<u32> last_codes_;  // by input and row
};

}  // namespace bitmill::forest
