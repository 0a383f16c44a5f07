#pragma once

#include "tokenizer/text/code_table.h"

namespace bitmill {

// The class bits of each character, for a bitstream grammar.
struct GrammarClasses {
  explicit GrammarClasses(const Image& image)
      : table(image.section("table")),
        common_leads(image.data<u8>("common_leads", 32)),
        common_class(image.scalar<u8>("common_class")) {}

  CodeTable table;
  // A set of lead bytes whose characters are all of one class, and so need no look-up.
  const u8* common_leads;
  u8 common_class;
};

}  // namespace bitmill
