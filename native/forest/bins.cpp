#include "forest/bins.h"

#include <cmath>
#include <limits>

#include "forest/search.h"

namespace bitmill::forest {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A bulk copy sets this many words in the time of one scattered store.
constexpr size_t kWordsPerStore = 8;
// Kernels read up to 64 rows at a time, and up to 128 words of a single row.
constexpr size_t kOverread = 128 * sizeof(u32);

void find_codes(std::span<const u32> ids, double least, const double* values, size_t count,
                u32* codes) {
  const auto is_id = [=](double value) { return value >= least && value < 0x1p32; };
  u32 sought[kMaxBlockRows];
  sought[0] = 0;  // or GCC warns that none may be set
  for (size_t row = 0; row < count; ++row)
    sought[row] = is_id(values[row]) ? static_cast<u32>(values[row]) : 0;
  count_below(ids, sought, count, codes);
  for (size_t row = 0; row < count; ++row) {
    const u32 at = codes[row];
    const bool is_listed = is_id(values[row]) && at < ids.size() && ids[at] == sought[row];
    codes[row] = is_listed ? at + 2 : std::isnan(values[row]) ? kMissing : kUnlisted;
  }
}

}  // namespace

// The stride is not a power of two, so that one row's words do not compete for a few cache sets.
Bins::Bins(const RankTables& tables, size_t capacity, BinNumbers* bin_numbers)
    : tables_(tables),
      bin_numbers_(bin_numbers),
      capacity_(capacity),
      stride_(capacity == 1 ? 1 : capacity + 16),
      memory_(
          stride_ * tables.slot_count() * sizeof(u32) + capacity * tables.numeric_end + kOverread,
          0),
      words_(reinterpret_cast<u32*>(memory_.data())),
      bytes_(reinterpret_cast<i8*>(words_ + stride_ * tables.slot_count())),
      last_codes_(tables.inputs.size() * capacity, kUnlisted) {
  std::fill_n(bytes_, capacity, to_byte(0));
  for (size_t slot = tables.numeric_end; slot < tables.slot_count(); ++slot)
    std::fill_n(words_ + slot * stride_, capacity, tables.defaults[slot]);
}

inline void Bins::read(const Input& input, const Rows& rows, size_t first, size_t count,
                       double* to) const {
  const Column& column = rows.columns[input.column];
  column.read(first, count, to);
  if (tables_.rounds_to_float && column.is_double) {
    for (size_t row = 0; row < count; ++row) to[row] = static_cast<float>(to[row]);
  }
  if (input.has_missing_range) {
    for (double& value : std::span(to, count)) {
      if (value >= tables_.least_missing && value <= tables_.most_missing)
        value = std::numeric_limits<double>::quiet_NaN();
    }
  }
}

// The searches of several inputs advance together, since each waits for memory most of the time.
void Bins::fill_numbers(const Rows& rows, size_t row) {
  struct Search {
    const Input* input;
    const double* at;
    size_t size;
    double value;
  } searches[32];
  for (auto input = tables_.inputs.begin(); input != tables_.inputs.end();) {
    size_t count = 0, longest = 0;
    for (; input != tables_.inputs.end() && count < std::size(searches); ++input) {
      if (input->is_categorical) continue;
      Search& search = searches[count++];
      search = {&*input, tables_.thresholds.data() + input->first_key, input->key_count, 0};
      if (!search.size) search.at = &kInfinity;
      read(*input, rows, row, 1, &search.value);
      longest = std::max(longest, search.size);
    }
    for (; longest > 1; longest -= longest / 2) {
      for (auto& [_, at, size, value] : std::span(searches, count)) {
        at += (size / 2) & -size_t{at[size / 2] < value};
        size -= size / 2;
      }
    }
    for (const auto& [own, at, size, value] : std::span(searches, count)) {
      const u32 below = size ? at - &tables_.thresholds[own->first_key] + (*at < value) : 0;
      for (u32 side = 0; side < 2; ++side) {
        const u32 slot = own->first_slot + side, word = to_word(value, below, own->key_count, side);
        words_[slot * stride_] = word;
        bytes_[slot * capacity_] = to_byte(word);
      }
    }
  }
}

void Bins::fill(size_t index, const Rows& rows, size_t first, size_t count) {
  const Input& input = tables_.inputs[index];
  alignas(64) double values[kMaxBlockRows];
  read(input, rows, first, count, values);
  if (!input.is_categorical) return fill_numeric(input, values, count);

  u32 codes[kMaxBlockRows];
  const auto ids = tables_.ids.subspan(input.first_key, input.key_count);
  find_codes(ids, tables_.least_category, values, count, codes);
  u32* last_codes = &last_codes_[index * capacity_];
  if (tables_.has_wide_slots) return fill_codes<u32>(input, codes, count, last_codes);
  fill_codes<u16>(input, codes, count, last_codes);
}

void Bins::fill_numeric(const Input& input, const double* values, size_t count) {
  u32* const words = words_ + input.first_slot * stride_;
  i8* const bytes = bytes_ + input.first_slot * capacity_;
  bin_numbers_(tables_.thresholds.subspan(input.first_key, input.key_count), values, count,
               {{words, words + stride_}, {bytes, bytes + capacity_}});
}

void Bins::repeat_bytes(size_t index, const Bins& from) {
  const Input& input = tables_.inputs[index];
  if (input.is_categorical) return;
  for (const u32 slot : {input.first_slot, input.first_slot + 1})
    std::fill_n(bytes_ + slot * capacity_, capacity_, from.bytes_[slot]);
}

template <class Slot>
void Bins::fill_codes(const Input& input, const u32* codes, size_t count, u32* last_codes) {
  const Slot* const slots = static_cast<const Slot*>(tables_.exception_slots);
  const u32* const exceptions = tables_.exception_words.data();
  const u32* const starts = &tables_.exception_starts[input.first_code];
  const u32* const defaults = tables_.defaults.data() + input.first_slot;
  const size_t stride = stride_;
  u32* const words = words_ + input.first_slot * stride;

  // Decide whether to reset all slots to their defaults in bulk. That saves restoring the rows
  // whose code changes, but the other rows' exceptions must then be written again.
  i64 spared = 0;
  for (size_t row = 0; row < count; ++row) {
    const i64 size = starts[last_codes[row] + 1] - starts[last_codes[row]];
    spared += codes[row] == last_codes[row] ? -size : size;
  }
  const size_t stores = stride == 1 ? input.slot_count / kWordsPerStore
                                    : input.slot_count * (count / kWordsPerStore + 1);
  if (spared > static_cast<i64>(stores)) {
    if (stride == 1) {
      std::copy_n(defaults, input.slot_count, words);
    } else {
      for (size_t slot = 0; slot < input.slot_count; ++slot)
        std::fill_n(words + slot * stride, count, defaults[slot]);
    }
    std::fill_n(last_codes, count, kUnlisted);
  }

  for (size_t row = 0; row < count; ++row) {
    const u32 code = codes[row], last = std::exchange(last_codes[row], code);
    if (code == last) continue;
    for (size_t at = starts[last], end = starts[last + 1]; at < end; ++at)
      words[slots[at] * stride + row] = defaults[slots[at]];
    for (size_t at = starts[code], end = starts[code + 1]; at < end; ++at)
      words[slots[at] * stride + row] = exceptions[at];
  }
}

}  // namespace bitmill::forest
