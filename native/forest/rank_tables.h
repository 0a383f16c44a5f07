// The tables that turn feature values into the words that splits test (compiler/rank_tables.py).
#pragma once

#include "core/image.h"

namespace bitmill::forest {

// One way in which splits read one column. Its keys are sorted thresholds, or sorted category ids.
//
// A numeric input has two slots. Both get 1 plus the number of thresholds below the value, and for
// a missing value the first gets the least word and the second the greatest.
//
// A categorical input has a code for each value: kUnlisted, kMissing, or 2 plus its index among the
// ids. A code's words are the slots' defaults, except in the slots that its exceptions list.
//
// A categorical slot's word packs the code's ranks in several chains, from the lowest bit up. A
// chain of m sets takes bit_width(m) bits. For chains A, B and C of 5, 1 and 12 sets:
//
//   bits 31 to 8   7 to 4      3           2 to 0
//   zero           rank in C   rank in B   rank in A
//
// To test set k of a chain, a split shifts that rank to the top. Its bound is k followed by ones,
// so the lower ranks do not affect the comparison.
struct Input {
  u32 column;
  u32 is_categorical;
  u32 has_missing_range;
  u32 first_slot, slot_count;
  u32 first_key, key_count;
  u32 first_code;  // in `exception_starts`
};

inline constexpr u32 kUnlisted = 0, kMissing = 1;

struct RankTables {
  RankTables(const Image& ranks, const Image& reading);

  // Slot 0 is always zero. The numeric slots follow it, and then the categorical ones.
  size_t slot_count() const { return defaults.size(); }

  std::span<const Input> inputs;
  std::span<const double> thresholds;
  std::span<const u32> ids;
  std::span<const u32> defaults;
  std::span<const u32> exception_starts;
  std::span<const u32> exception_words;
  bool has_wide_slots;
  const void* exception_slots;  // u16 or u32, counted from the input's first slot
  u32 numeric_end = 1;
  bool has_short_words = true;  // every word is below 65,536

  size_t column_count;
  bool rounds_to_float;
  double least_category;
  double least_missing, most_missing;
};

}  // namespace bitmill::forest
