#pragma once

#include "core/types.h"

namespace bitmill {

// A vocabulary's entries, as the compiler hands them to the table builders.
struct Entries {
  Bytes data;
  std::span<const u32> starts;  // one more than there are entries

  size_t size() const { return starts.size() - 1; }
  Bytes operator[](size_t entry) const {
    return data.subspan(starts[entry], starts[entry + 1] - starts[entry]);
  }
};

}  // namespace bitmill
