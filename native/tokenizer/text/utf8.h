// Reads and writes UTF-8 one character at a time.
#pragma once

#include "core/types.h"

namespace bitmill::utf8 {

inline bool is_continuation(u8 byte) { return (byte & 0xC0) == 0x80; }

// The size in bytes of the character that begins with `first`.
inline size_t width(u8 first) { return 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0); }

// Reads the valid character at `text[at]` and steps over it.
inline u32 read(const u8* text, size_t& at) {
  u32 code = text[at++];
  if (code < 0x80) return code;
  const int more = code < 0xE0 ? 1 : code < 0xF0 ? 2 : 3;
  code &= 0x3F >> more;
  for (int i = 0; i < more; ++i) code = code << 6 | (text[at++] & 0x3F);
  return code;
}

// Reads the valid character that ends before `text[at]` and steps back over it.
inline u32 read_back(const u8* text, size_t& at) {
  while (is_continuation(text[--at])) {
  }
  size_t start = at;
  return read(text, start);
}

inline u32 code_at(const u8* text, size_t at) { return read(text, at); }
inline u32 code_before(const u8* text, size_t at) { return read_back(text, at); }

// Steps over the characters that pass `test`, but not beyond `limit`.
template <class Test>
size_t skip_forward(const u8* text, size_t at, size_t limit, Test test) {
  for (size_t next = at; at < limit && test(read(text, next));) at = next;
  return at;
}

template <class Test>
size_t skip_back(const u8* text, size_t at, size_t limit, Test test) {
  for (size_t next = at; at > limit && test(read_back(text, next));) at = next;
  return at;
}

// Writes a character and returns the end.
inline u8* write(u32 code, u8* to) {
  const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *to++ = static_cast<u8>(more ? 0xFF80 >> more | code >> 6 * more : code);
  for (int i = more - 1; i >= 0; --i) *to++ = 0x80 | (code >> 6 * i & 0x3F);
  return to;
}

}  // namespace bitmill::utf8
