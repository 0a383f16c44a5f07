#include "forest/rank_tables.h"

namespace bitmill::forest {

RankTables::RankTables(const Image& ranks, const Image& reading)
    : inputs(ranks.array<Input>("inputs")),
      thresholds(ranks.array<double>("thresholds")),
      ids(ranks.array<u32>("ids")),
      defaults(ranks.array<u32>("defaults")),
      exception_starts(ranks.array<u32>("exception_starts")),
      exception_words(ranks.array<u32>("exception_words")),
      column_count(reading.scalar("column_count", 1 << 24)),
      rounds_to_float(reading.scalar("rounds_to_float")),
      least_category(reading.real("least_category")),
      least_missing(reading.real("least_missing")),
      most_missing(reading.real("most_missing")) {
  const size_t exceptions = exception_words.size();
  const Indices slots = ranks.indices("exception_slots", Image::kAnySize, exceptions);
  has_wide_slots = slots.is_wide();
  exception_slots = slots.data();
  check_table(std::ranges::is_sorted(exception_starts) && !exception_starts.empty() &&
                  exception_starts.back() <= exceptions,
              "exception_starts");
  check_table(least_category > -1, "least_category");

  size_t next_slot = 1, next_code = 0;
  for (const Input& input : inputs) {
    const size_t keys_end = size_t{input.first_key} + input.key_count;
    check_table(input.column < column_count && input.first_slot == next_slot, "inputs");
    next_slot += input.slot_count;
    if (!input.is_categorical) {
      check_table(input.first_slot == numeric_end && input.slot_count == 2, "inputs");
      check_table(keys_end <= thresholds.size(), "thresholds");
      numeric_end += 2;
      has_short_words &= input.key_count + 1 < 1 << 16;
      continue;
    }
    has_short_words = false;
    check_table(keys_end <= ids.size() && input.first_code == next_code, "ids");
    next_code += size_t{input.key_count} + 2;
    check_table(next_code < exception_starts.size(), "exception_starts");
    for (u32 at = exception_starts[input.first_code]; at < exception_starts[next_code]; ++at) {
      if (slots[at] >= input.slot_count) check_table(false, "exception_slots");
    }
  }
  check_table(next_slot == defaults.size() && defaults[0] == 0, "defaults");
}

}  // namespace bitmill::forest
