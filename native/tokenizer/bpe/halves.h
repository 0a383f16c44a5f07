#pragma once

#include <optional>
#include <vector>

#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// Entries lefts[i] and rights[i] together spell wholes[i].
struct Halves {
  std::vector<u32> lefts, rights, wholes;
};

// Finds every way to spell one of the `chosen` entries with two others. Returns nullopt if there
// are more than `most`.
std::optional<Halves> find_halves(Entries entries, std::span<const u32> chosen, size_t most);

}  // namespace bitmill
