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
    partial_ = image.data<u64>("partial", 1024);
    letters = image.data<u8>("letters", 32);
    if (const Image table = image.section("known"); !table.empty()) known.emplace(table);
  }

  bool enabled() const { return scope != Scope::kNowhere; }

  // `right` points at the second character; the sizes are those of the two.
  bool spanned(const u8* right, size_t left_size, size_t right_size) const {
    const u64 both = load<u64>(right - left_size) << (64 - 8 * (left_size + right_size));
    const u32 middle = (right[-1] & 0x3F) << 10 | (right[0] & 0x0F) << 6 | (right[1] & 0x3F);
    const bool by_whole = test_bit(whole_, both * multiplier_ >> shift_);
    return by_whole | (test_bit(partial_, middle) & (left_size + right_size > 2));
  }

  Scope scope;
  const u8* letters = nullptr;  // ASCII's, as Block::in_set takes a set
  // If unknown characters fuse: those that are never unknown, before which alone a cut is safe.
  std::optional<CodeTable> known;

 private:
  u64 multiplier_ = 0;
  int shift_ = 0;
  const u64* whole_ = nullptr;  // hashed: entries that hold both characters
  // By bits of the three middle bytes: entries that begin or end inside one of them.
  const u64* partial_ = nullptr;
};

}  // namespace bitmill
