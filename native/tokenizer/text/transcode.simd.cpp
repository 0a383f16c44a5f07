// Converts between UTF-8 and the fixed-width forms in which Python keeps a string.
#include "core/simd/simd.h"
#include "tokenizer/kernels.h"
#include "tokenizer/text/utf8.h"

BITMILL_KERNEL_BEGIN
namespace {

template <class Unit>
size_t units_to_utf8(const Unit* from, size_t size, u8* const start) {
  u8* to = start;
  for (size_t at = 0; at < size;) {
    const size_t count = std::min<size_t>(16, size - at);
    prefetch(from + std::min(at + 1024, size));  // the CPU's own prefetching stops at each page
    u8* end;
    if (count == 16) {
      end = simd::to_utf8(from + at, to);
    } else {  // the last few are padded with NULs, which take a byte each
      Unit padded[16] = {};
      std::copy_n(from + at, count, padded);
      end = simd::to_utf8(padded, to);
    }
    if (end) [[likely]] {
      to = end - (16 - count);
      at += count;
      continue;
    }
    for (const size_t stop = at + count; at < stop;) {
      u32 code = from[at++];
      if (is_surrogate(code)) {
        const bool paired = code < 0xDC00 && at < size && from[at] >> 10 == 0xDC00 >> 10;
        code = paired ? 0x10000 + ((code & 0x3FF) << 10 | (from[at++] & 0x3FF)) : 0xFFFD;
      }
      to = utf8::write(code, to);
    }
  }
  return to - start;
}

}  // namespace

size_t to_utf8(Text text, u8* to) {
  if (text.form == Text::Form::kLatin1) return units_to_utf8(text.units<u8>(), text.size, to);
  if (text.form == Text::Form::kUcs2) return units_to_utf8(text.units<u16>(), text.size, to);
  return units_to_utf8(text.units<u32>(), text.size, to);
}

Utf8Survey survey_utf8(Bytes text) {
  size_t continuations = 0;
  u64 any_wide = 0, any_above_latin1 = 0, any_astral = 0;
  u64 owed = 0;  // continuation bytes that the block before has promised
  for (size_t at = 0; at <= text.size(); at += 64) {
    const u64 inside = low_bits(text.size() - at);
    const simd::Block block(text.data() + at);
    const u64 high = block.has_bit(7) & inside;
    if (!(high | owed)) continue;

    const u64 two = block.at_least(0xC0) & inside, three = block.at_least(0xE0) & inside;
    const u64 four = block.at_least(0xF0) & inside, continuation = high & ~two;
    const u64 expected = owed | two << 1 | three << 2 | four << 3;
    owed = two >> 63 | three >> 62 | four >> 61;

    // Some leads allow only half the continuations: the rest are overlong, surrogates or too large.
    const simd::Block next(text.data() + at + 1);
    const u64 from_90 = next.at_least(0x90), from_a0 = next.at_least(0xA0);
    const u64 bad_leads = ~block.at_least(0xC2) | block.at_least(0xF5) |
                          (block.equals(0xE0) & ~from_a0) | (block.equals(0xED) & from_a0) |
                          (block.equals(0xF0) & ~from_90) | (block.equals(0xF4) & from_90);
    if (const u64 faults = (expected ^ continuation) | (two & bad_leads)) {
      const int first = std::countr_zero(faults);
      size_t fault = at + first;
      if (expected >> first & 1) {  // the fault lies with the character that is cut short
        while (utf8::is_continuation(text[--fault])) {
        }
      }
      return {fault, 0, 0};
    }
    continuations += std::popcount(continuation);
    any_wide |= two;
    any_above_latin1 |= two & block.at_least(0xC4);
    any_astral |= four;
  }
  const u32 ceiling = any_astral ? 0x10FFFF : any_above_latin1 ? 0xFFFF : any_wide ? 0xFF : 0x7F;
  return {text.size(), text.size() - continuations, ceiling};
}

void to_ucs2(Bytes text, std::span<u16> to) {
  u16 *next = to.data(), *const end = next + to.size();
  size_t at = 0;
  for (; end - next >= 32; at += 16) next = simd::from_utf8(text.data() + at, next);
  while (next != end && utf8::is_continuation(text[at])) ++at;
  while (next != end) *next++ = static_cast<u16>(utf8::read(text.data(), at));
}

BITMILL_KERNEL_END
