// The branches that several grammars have in common.
#pragma once

#include "tokenizer/kernels.h"
#include "tokenizer/split/bitstreams.h"

BITMILL_KERNEL_BEGIN

// 's|'t|'re|'ve|'m|'ll|'d. These are rare enough to be matched one at a time.
class Contractions {
 public:
  u64 letters = 0;  // what follows the apostrophes
  u64 ends = 0;     // the byte after each contraction
  u64 apostrophes = 0;

  enum Kind {
    kExactCase,
    kAnyCase,
    kSuffix,  // any case, and never straight after another
  };

  explicit Contractions(const GrammarRules& rules) : long_s_(rules.long_s) {}

  // Finds the contractions whose apostrophe is in `allowed`.
  template <Kind kind>
  [[gnu::always_inline]] void find(const Chars& c, u64 allowed) {
    letters = std::exchange(spilled_letters_, 0);
    ends = std::exchange(spilled_ends_, 0);
    apostrophes = 0;
    for (u64 left = c.apostrophe & allowed; left; left &= left - 1) {
      const size_t at = std::countr_zero(left);
      if (kind == kSuffix && ends >> at & 1) continue;
      const size_t length = suffix_length(c.bytes + at + 1, kind == kExactCase);
      if (length == 0 || at + length >= c.size) continue;
      apostrophes |= u64{1} << at;
      add(low_bits(length) << 1, at, letters, spilled_letters_);
      add(u64{2} << length, at, ends, spilled_ends_);
    }
  }

 private:
  size_t suffix_length(const u8* text, bool exact_case) const {
    if (!exact_case && long_s_ && text[0] == 0xC5 && text[1] == 0xBF) return 2;
    const u8 fold = exact_case ? 0 : 0x20, first = text[0] | fold, second = text[1] | fold;
    if (first == 's' || first == 't' || first == 'm' || first == 'd') return 1;
    return ((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l') ? 2
                                                                                                : 0;
  }

  static void add(u64 bits, size_t at, u64& here, u64& spilled) {
    here |= bits << at;
    spilled |= bits >> 1 >> (63 - at);
  }

  bool long_s_;
  u64 spilled_letters_ = 0, spilled_ends_ = 0;
};

// \p{N}{1,3}
class DigitTriples {
 public:
  [[gnu::always_inline]] u64 starts(const Chars& c, const Chars& was) {
    const u64 digits = c.digit & ~c.continuation;
    u64 found = run_starts(c.digit, was.digit) | (digits & third_ >> 63);
    u64 first, second, third;
    for (;;) {  // once more for every three digits of the longest number
      first = spread(found, c, first_);
      second = spread(digits & after(first, first_), c, second_);
      third = spread(digits & after(second, second_), c, third_);
      const u64 more = digits & third << 1 & ~found;
      if (!more) break;
      found |= more;
    }
    first_ = first, second_ = second, third_ = third;
    return found;
  }

 private:
  u64 first_ = 0, second_ = 0, third_ = 0;  // the digits in each place of their triples
};

// \s*[\r\n]+|\s+(?!\S)|\s+
class Whitespace {
 public:
  // `taken` has the newlines that an earlier branch of the pattern has matched. `last` has the
  // characters that are followed by non-whitespace.
  [[gnu::always_inline]] Verdict split(const Chars& c, u64 taken, u64 last) {
    const u64 free = c.whitespace & ~taken, newlines = c.newline & ~taken;
    // Blanks after a newline start a piece, unless they lead to another newline.
    const u64 indent_starts = c.blank() & after(newlines, newlines_);
    const u64 indent = fill(indent_starts, c.blank(), indent_);
    after_indent = after(indent, indent_);
    const Verdict verdict{run_starts(free, free_) | indent_starts | (c.blank() & last),
                          c.newline & after_indent};
    free_ = free, newlines_ = newlines, indent_ = indent;
    return verdict;
  }

  u64 after_indent = 0;

 private:
  u64 free_ = 0, newlines_ = 0, indent_ = 0;
};

BITMILL_KERNEL_END
