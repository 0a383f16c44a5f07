#pragma once

#include "core/image.h"

namespace bitmill {

// A byte for every code point, in rows of 64 of which equal ones are stored once. A row holds the
// characters that differ only in their last byte of UTF-8.
class CodeTable {
 public:
  explicit CodeTable(const Image& image)
      : rows_(image.data<u16>("rows")), values_(image.data<u8>("values")) {}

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
