#pragma once

#include "core/image.h"

namespace bitmill {

// A two-level table with a byte for every code point. A row holds the 64 characters that differ
// only in their last byte of UTF-8, and equal rows are stored once.
class CodeTable {
 public:
  static constexpr u32 kCodePoints = 0x110000;

  // Checks that each value is below `limit`.
  explicit CodeTable(const Image& image, size_t limit = 256) {
    const std::span<const u16> rows = image.array<u16>("rows", kCodePoints / 64);
    const Bytes values = image.array<u8>("values");
    u16 last_row = 1;
    for (const u16 row : rows) last_row = std::max(last_row, row);
    check_table(last_row < values.size() / 64 && std::ranges::max(values) < limit, "classes");
    rows_ = rows.data();
    values_ = values.data();
  }

  u8 operator[](u32 code) const { return at(code >> 6, code); }
  u8 at(u32 number, u32 last_byte) const { return row(number)[last_byte & 0x3F]; }
  const u8* row(u32 number) const { return values_ + size_t{rows_[number]} * 64; }

  // The first two rows are always stored first, so this is a flat table of 128.
  const u8* ascii() const { return values_; }

 private:
  const u16* rows_;
  const u8* values_;
};

}  // namespace bitmill
