// Columns that are looked up before the trees see a row (forest/compiler/counters.py).
//
// A *term* is a number that is read from one feature. A *lookup* mixes some terms into a key, and
// finds that key's row in a table, which has a value for each of the lookup's columns.
#pragma once

#include "core/buffer.h"
#include "core/image.h"
#include "forest/rows.h"

namespace bitmill::forest {

// A checked view of the tables.
struct Counters {
  enum class Kind : u32 { kHash, kIsAbove, kIsAboveOrMissing, kEquals };

  struct Term {
    u32 feature;
    Kind kind;
    double operand;
  };

  struct Lookup {
    u32 first_part, part_count;     // in `parts`
    u32 first_key, last_key;        // in `keys`
    u32 first_bucket, bucket_bits;  // in `buckets`
    u32 first_value, width;         // in `values`
  };

  // `all_columns` is how many the trees read: the features, and then the looked-up ones.
  Counters(const Image& tables, size_t all_columns);

  // One lookup's table. Loops copy it, so that their stores do not make them read it again.
  struct Table {
    const u32* buckets;
    const u64* keys;
    const float* unseen;  // the last key's row
    size_t last_key, width, shift;

    const u32* bucket(u64 key) const { return buckets + (key >> shift); }

    // A key's row, given the content of its bucket.
    const float* find(u64 key, size_t at) const {
      at += keys[at] < key;  // most searches end here, without a branch to mispredict
      while (keys[at] < key) [[unlikely]]
        ++at;
      return unseen - ((last_key - at) & -size_t{keys[at] == key}) * width;
    }
  };

  Table table(const Lookup& lookup) const {
    const size_t last_row = lookup.last_key - lookup.first_key;
    return {&buckets[lookup.first_bucket],
            keys.data(),
            &values[lookup.first_value + last_row * lookup.width],
            lookup.last_key,
            lookup.width,
            64 - lookup.bucket_bits};
  }

  std::span<const Term> terms;
  std::span<const Lookup> lookups;
  std::span<const u32> parts;    // indices of terms
  std::span<const u64> keys;     // a lookup's ascend to 2^64 - 1, whose row is for all unseen keys
  std::span<const u32> buckets;  // by a key's top bits, the first key that is not below them
  std::span<const float> values;
  size_t feature_count;
};

// Adds the looked-up columns to rows, and owns one thread's memory for them.
class CounterColumns {
 public:
  explicit CounterColumns(const Counters* counters);

  // Only the rows from `first` to `last` may be read from the result, and only until the next call.
  const Rows& add_to(const Rows& rows, size_t first, size_t last);

 private:
  void read_terms(const Rows& rows, size_t first, size_t count);
  const u64* mix_keys(const Counters::Lookup& lookup, size_t count);
  void look_up_each(const Counters::Lookup& lookup, size_t count, float* to, size_t stride);

  const Counters& counters_;
  Rows rows_{};
  Buffer<double> numbers_;
  Buffer<u64> terms_;  // by term and row; one that does not vary has only its first row
  std::vector<u8> term_varies_, lookup_varies_;
  std::vector<u64> first_keys_;  // by lookup
  Buffer<u64> keys_;             // by row, for one lookup
  Buffer<u32> starts_;           // the same
  Buffer<float> values_;         // by column and row
};

}  // namespace bitmill::forest
