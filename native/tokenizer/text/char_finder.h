#pragma once

#include <functional>

#include "tokenizer/text/code_table.h"

namespace bitmill {

// The characters that a step cares about: those that its table does not map to 0.
struct CharFinder {
  explicit CharFinder(const Image& image, size_t limit = 256)
      : table(image.section("table"), limit),
        first_bytes(image.data<u8>("first_bytes", 32)),
        seeks_ascii(std::any_of(first_bytes, first_bytes + 16, std::identity())) {}

  CodeTable table;
  const u8* first_bytes;  // of those characters, as Block::in_set takes a set
  bool seeks_ascii;
};

}  // namespace bitmill
