#pragma once

#include "core/image.h"

namespace bitmill {

// A vocabulary's entries, as the compiler hands them to the table builders.
struct Entries {
  Bytes data;
  std::span<const u32> starts;  // one more than there are entries

  static Entries checked(Bytes data, std::span<const u32> starts) {
    check_table(!starts.empty() && std::ranges::is_sorted(starts) && starts.back() <= data.size(),
                "entries");
    return {data, starts};
  }

  size_t size() const { return starts.size() - 1; }
  Bytes operator[](size_t entry) const {
    return data.subspan(starts[entry], starts[entry + 1] - starts[entry]);
  }
};

}  // namespace bitmill
