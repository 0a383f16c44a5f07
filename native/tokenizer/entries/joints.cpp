#include "tokenizer/entries/joints.h"

#include "tokenizer/text/utf8.h"

namespace bitmill {
namespace {

void set_bit(std::vector<u64>& words, size_t at) { words[at / 64] |= u64{1} << at % 64; }

// Calls `visit(entry, at, pair)` for each joint. `pair` is the two characters that meet there, or
// is empty if the entry holds only part of one.
template <class Visit>
void each_joint(Entries entries, bool only_wide, Visit visit) {
  for (size_t index = 0; index < entries.size(); ++index) {
    const Bytes entry = entries[index];
    for (size_t at = 1; at < entry.size(); ++at) {
      if (only_wide ? entry[at] >> 4 != 0xE || !utf8::is_continuation(entry[at - 1])
                    : utf8::is_continuation(entry[at])) {
        continue;
      }
      size_t first = at - 1;
      while (first > 0 && at - first < 4 && utf8::is_continuation(entry[first])) --first;
      const size_t end = at + utf8::width(entry[at]);
      const bool holds_both = !utf8::is_continuation(entry[first]) && end <= entry.size();
      visit(entry, at, holds_both ? entry.subspan(first, end - first) : Bytes());
    }
  }
}

}  // namespace

Joints find_joints(Entries entries, bool only_wide, JointHash hash) {
  size_t pairs = 0;
  each_joint(entries, only_wide, [&](Bytes, size_t, Bytes pair) { pairs += !pair.empty(); });
  const int bits = std::clamp<int>(std::bit_width(pairs) + 2, hash.least_bits, hash.most_bits);

  Joints joints{std::vector<u64>(size_t{1} << (bits - 6)), std::vector<u64>(64 * 16),
                std::vector<u64>(128 * 128 / 64)};
  each_joint(entries, only_wide, [&](Bytes entry, size_t at, Bytes pair) {
    const u8 before = entry[at - 1], lead = entry[at];
    if ((before | lead) < 0x80) set_bit(joints.ascii, 128 * before + lead);
    if (pair.empty()) {
      const bool has_second = at + 1 < entry.size() && utf8::width(lead) > 1;
      joints.partial[16 * (before & 0x3F) + (lead & 0x0F)] |=
          has_second ? u64{1} << (entry[at + 1] & 0x3F) : ~u64{0};
      return;
    }
    u64 key = 0;
    for (const u8 byte : pair) key = key >> 8 | u64{byte} << 56;
    set_bit(joints.whole, key * hash.multiplier >> (64 - bits));
  });
  return joints;
}

}  // namespace bitmill
