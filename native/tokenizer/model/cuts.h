#pragma once

#include <optional>

#include "core/bitset.h"
#include "tokenizer/text/code_table.h"

namespace bitmill {

// Whether a vocabulary entry can span two neighbouring characters. Where none can, the sides encode
// alone, which turns a run of CJK, or text that no pre-tokenizer has split, into cacheable words.
// The tables may claim a span that no entry makes: that only loses a cut.
class SafeCuts {
 public:
  enum class Scope : u8 {
    kNowhere,
    kWideCharacters,  // between two of three bytes
    kEverywhere,      // except within what looks like a word
  };

  explicit SafeCuts(const Image& image) : scope(image.scalar<Scope>("scope", 2)) {
    if (!enabled()) return;
    const std::span<const u64> whole = image.array<u64>("whole");
    check_table(std::has_single_bit(whole.size()), "whole");
    multiplier_ = image.scalar("multiplier");
    shift_ = std::countl_zero(64 * whole.size() - 1);
    whole_ = whole.data();
    if (!image.array<u64>("partial").empty()) partial_ = image.data<u64>("partial", 1024);
    ascii_ = image.data<u64>("ascii", 128 * 128 / 64);
    letters = image.data<u8>("letters", 32);
    before_space = image.data<u8>("before_space", 32);
    if (const Image table = image.section("known"); !table.empty()) known.emplace(table);
  }

  bool enabled() const { return scope != Scope::kNowhere; }

  // In each of these, `right` points at the second character.
  bool spanned_whole(const u8* right, size_t left_size, size_t right_size) const {
    const u64 both = load<u64>(right - left_size) << (64 - 8 * (left_size + right_size));
    return test_bit(whole_, both * multiplier_ >> shift_);
  }
  bool has_partial() const { return partial_; }
  bool spanned_in_part(const u8* right) const {
    return test_bit(partial_,
                    (right[-1] & 0x3F) << 10 | (right[0] & 0x0F) << 6 | (right[1] & 0x3F));
  }
  // Whether the place between two ASCII characters is a safe cut. It needs no other test.
  bool cuts_ascii(const u8* right) const { return test_bit(ascii_, right[-1] << 7 | right[0]); }

  Scope scope;
  // Two sets, as Block::in_set takes them: ASCII's letters, and the bytes after which a space or a
  // metaspace is not sure to be a cut.
  const u8 *letters = nullptr, *before_space = nullptr;
  // Set only if runs of unknown characters fuse into one token. It holds the characters that are
  // never unknown, since a cut is then safe only before one of those.
  std::optional<CodeTable> known;

 private:
  u64 multiplier_ = 0;
  int shift_ = 0;
  const u64* whole_ = nullptr;  // hashed: entries that hold both characters
  // Entries that begin or end inside one of the two characters. The index of a bit is:
  //
  //   bits 15 to 10             9 to 6                   5 to 0
  //   low 6 bits of right[-1]   low 4 bits of right[0]   low 6 bits of right[1]
  const u64* partial_ = nullptr;
  const u64* ascii_ = nullptr;
};

}  // namespace bitmill
