#include "forest/counters.h"

namespace bitmill::forest {
namespace {

// CatBoost takes a term t into a key k as F * (k + F * t). Terms are kept times F * F.
constexpr u64 kKeyFactor = 0x4906ba494954cb65, kTermFactor = kKeyFactor * kKeyFactor;

u64 mix_term(u64 key, u64 term) { return key * kKeyFactor + term; }

void read_term(Counters::Term term, std::span<const double> values, u64* to) {
  const auto test = [&](auto passes) {
    std::ranges::transform(values, to,
                           [&](double value) { return -u64{passes(value)} & kTermFactor; });
  };
  switch (term.kind) {
    case Counters::Kind::kHash:
      for (const double value : values) {
        const u32 hash = value >= 0 && value < 0x1p32 ? static_cast<u32>(value) : 0;
        *to++ = static_cast<u64>(static_cast<i32>(hash)) * kTermFactor;
      }
      return;
    case Counters::Kind::kIsAbove:
      return test([=](float value) { return value > term.operand; });
    case Counters::Kind::kIsAboveOrMissing:
      return test([=](float value) { return !(value <= term.operand); });
    case Counters::Kind::kEquals:
      return test([=](double value) { return value == term.operand; });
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
    check_table(
        std::all_of(buckets.begin() + lookup.first_bucket, buckets.begin() + next_bucket,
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
  rows_.count = rows.count;
  rows_.group_ends = rows.group_ends;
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
    prefetch(counters_.table(lookup).bucket(key));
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
      const Counters::Table table = counters_.table(lookup);
      const float* row = table.find(key, *table.bucket(key));
      prefetch(row);
      for (size_t at = 0; at < lookup.width; ++at)
        *column++ = {reinterpret_cast<const u8*>(row + at), 0, false};
    }
  }
  return rows_;
}

// A feature's terms are neighbours, so it is read once.
void CounterColumns::read_terms(const Rows& rows, size_t first, size_t count) {
  double* const numbers = numbers_.reuse(count);
  u64* to = terms_.reuse(counters_.terms.size() * count);
  size_t needed = 0;
  for (size_t i = 0; i < counters_.terms.size(); ++i, to += count) {
    const Counters::Term term = counters_.terms[i];
    if (i == 0 || term.feature != counters_.terms[i - 1].feature) {
      const Column& column = rows.columns[term.feature];
      needed = column.is_constant(first, count) ? 1 : count;
      column.read(first, needed, numbers);
    }
    term_varies_[i] = needed > 1;
    read_term(term, {numbers, needed}, to);
  }
}

const u64* CounterColumns::mix_keys(const Counters::Lookup& lookup, size_t count) {
  u64* const mixed = keys_.reuse(count);
  const u64* keys = nullptr;  // of the terms so far
  for (const u32 term : counters_.parts.subspan(lookup.first_part, lookup.part_count)) {
    const u64 *const terms = terms_.data() + term * count, only = *terms;
    if (!keys && term_varies_[term]) {
      keys = terms;
      continue;
    }
    if (!keys) {
      std::fill_n(mixed, count, only);
    } else if (term_varies_[term]) {
#pragma GCC unroll 4
      for (size_t row = 0; row < count; ++row) mixed[row] = mix_term(keys[row], terms[row]);
    } else {
      for (size_t row = 0; row < count; ++row) mixed[row] = mix_term(keys[row], only);
    }
    keys = mixed;
  }
  return keys;
}

// All the buckets are read before any key, so that their misses of the cache overlap.
void CounterColumns::look_up_each(const Counters::Lookup& lookup, size_t count, float* to,
                                  size_t stride) {
  const Counters::Table table = counters_.table(lookup);
  const u64* const keys = mix_keys(lookup, count);
  u32* const starts = starts_.reuse(count);
#pragma GCC unroll 4
  for (size_t row = 0; row < count; ++row) starts[row] = *table.bucket(keys[row]);
  if (table.width == 1) {
#pragma GCC unroll 2
    for (size_t row = 0; row < count; ++row) to[row] = *table.find(keys[row], starts[row]);
    return;
  }
  for (size_t row = 0; row < count; ++row) {
    const float* const found = table.find(keys[row], starts[row]);
    for (size_t at = 0; at < table.width; ++at) to[at * stride + row] = found[at];
  }
}

}  // namespace bitmill::forest
