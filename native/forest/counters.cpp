#include "forest/counters.h"

namespace bitmill::forest {
namespace {

u64 mix_term(u64 key, i32 term) {
  constexpr u64 kFactor = 0x4906ba494954cb65;
  return kFactor * (key + kFactor * static_cast<u64>(term));
}

i32 read_term(const Counters::Term& term, double value) {
  switch (term.kind) {
    case Counters::Kind::kHash:
      return value >= 0 && value < 0x1p32 ? static_cast<i32>(static_cast<u32>(value)) : INT32_MAX;
    case Counters::Kind::kIsAbove:
      return static_cast<float>(value) > term.operand;
    case Counters::Kind::kIsAboveOrMissing:
      return !(static_cast<float>(value) <= term.operand);
    default:
      return value == term.operand;
  }
}

}  // namespace

Counters::Counters(const Image& tables, size_t all_columns) : feature_count(all_columns) {
  if (tables.empty()) return;
  terms = tables.array<Term>("terms");
  lookups = tables.array<Lookup>("lookups");
  parts = tables.array<u32>("parts");
  keys = tables.array<u64>("keys");
  buckets = tables.array<u32>("buckets");
  values = tables.array<float>("values");

  size_t next_bucket = 0;
  for (const Lookup& lookup : lookups) {
    check_table(size_t{lookup.first_part} + lookup.part_count <= parts.size(), "parts");
    check_table(lookup.first_key <= lookup.last_key && lookup.last_key < keys.size() &&
                    keys[lookup.last_key] == ~u64{0},
                "keys");
    check_table(lookup.width > 0 && lookup.width < feature_count, "lookups");
    feature_count -= lookup.width;
    const size_t rows = size_t{lookup.last_key} - lookup.first_key + 1;
    check_table(lookup.first_value + rows * lookup.width <= values.size(), "values");

    check_table(lookup.first_bucket == next_bucket && lookup.bucket_bits - 1 < 32, "buckets");
    next_bucket += size_t{1} << lookup.bucket_bits;
    check_table(next_bucket <= buckets.size(), "buckets");
    check_table(std::all_of(buckets.begin() + lookup.first_bucket, buckets.begin() + next_bucket,
                            [&](u32 at) { return lookup.first_key <= at && at <= lookup.last_key; }),
                "buckets");
  }
  check_table(next_bucket == buckets.size(), "lookups");
  check_table(std::ranges::all_of(parts, [&](u32 term) { return term < terms.size(); }), "parts");
  for (const Term& term : terms) {
    check_table(term.feature < feature_count && term.kind <= Kind::kEquals, "terms");
  }
}

CounterColumns::CounterColumns(const Counters* counters)
    : counters_(*counters),
      term_varies_(counters->terms.size()),
      lookup_varies_(counters->lookups.size()),
      first_keys_(counters->lookups.size()) {
  size_t columns = counters->feature_count;
  for (const Counters::Lookup& lookup : counters->lookups) columns += lookup.width;
  rows_.columns.resize(columns);
}

// A lookup whose terms do not vary is made once, and its columns point into its table.
const Rows& CounterColumns::add_to(const Rows& rows, size_t first, size_t last) {
  const size_t count = last - first;
  read_terms(rows, first, count);
  size_t varying_columns = 0;
  for (size_t i = 0; i < counters_.lookups.size(); ++i) {
    const Counters::Lookup& lookup = counters_.lookups[i];
    u64 key = 0;
    u8 varies = false;
    for (const u32 term : counters_.parts.subspan(lookup.first_part, lookup.part_count)) {
      key = mix_term(key, terms_.data()[term * count]);
      varies |= term_varies_[term];
    }
    prefetch(counters_.bucket(lookup, key));
    first_keys_[i] = key;
    lookup_varies_[i] = varies;
    varying_columns += varies * lookup.width;
  }

  const size_t stride = count | 16;  // not a power of two, which would crowd one set of the cache
  float* free = values_.reuse(varying_columns * stride);
  auto column = std::ranges::copy(rows.columns, rows_.columns.begin()).out;
  for (size_t i = 0; i < counters_.lookups.size(); ++i) {
    const Counters::Lookup& lookup = counters_.lookups[i];
    if (lookup_varies_[i]) {
      look_up_each(lookup, count, free, stride);
      for (size_t at = 0; at < lookup.width; ++at, free += stride) {
        const auto row_zero = reinterpret_cast<std::uintptr_t>(free) - first * sizeof(float);
        *column++ = {reinterpret_cast<const u8*>(row_zero), sizeof(float), false};
      }
    } else {
      const u64 key = first_keys_[i];
      const float* row = counters_.find(lookup, key, *counters_.bucket(lookup, key));
      prefetch(row);
      for (size_t at = 0; at < lookup.width; ++at)
        *column++ = {reinterpret_cast<const u8*>(row + at), 0, false};
    }
  }
  rows_.count = rows.count;
  rows_.group_ends = rows.group_ends;
  return rows_;
}

void CounterColumns::read_terms(const Rows& rows, size_t first, size_t count) {
  double* const numbers = numbers_.reuse(count);
  i32* to = terms_.reuse(counters_.terms.size() * count);
  for (size_t i = 0; i < counters_.terms.size(); ++i, to += count) {
    const Counters::Term term = counters_.terms[i];
    const Column& column = rows.columns[term.feature];
    term_varies_[i] = !column.is_constant(first, count);
    const size_t needed = term_varies_[i] ? count : 1;
    column.read(first, needed, numbers);
    for (size_t row = 0; row < needed; ++row) to[row] = read_term(term, numbers[row]);
  }
}

// Each step is taken for many rows before the next, so that their misses of the cache overlap.
void CounterColumns::look_up_each(const Counters::Lookup& lookup, size_t count, float* to,
                                  size_t stride) {
  constexpr size_t kRun = 128;
  for (size_t first = 0; first < count; first += kRun) {
    const size_t size = std::min(kRun, count - first);
    u64 keys[kRun];
    std::fill_n(keys, size, 0);
    for (const u32 term : counters_.parts.subspan(lookup.first_part, lookup.part_count)) {
      const size_t step = term_varies_[term];
      const i32* const terms = terms_.data() + term * count + first * step;
      for (size_t row = 0; row < size; ++row) keys[row] = mix_term(keys[row], terms[row * step]);
    }
    u32 starts[kRun];
    for (size_t row = 0; row < size; ++row) {
      starts[row] = *counters_.bucket(lookup, keys[row]);
      prefetch(&counters_.keys[starts[row]]);
    }
    const float* found[kRun];
    for (size_t row = 0; row < size; ++row) {
      const bool repeats = row > 0 && keys[row] == keys[row - 1];  // as in a group
      found[row] = repeats ? found[row - 1] : counters_.find(lookup, keys[row], starts[row]);
    }
    for (size_t at = 0; at < lookup.width; ++at) {
      for (size_t row = 0; row < size; ++row) to[at * stride + first + row] = found[row][at];
    }
  }
}

}  // namespace bitmill::forest
