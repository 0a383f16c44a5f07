#pragma once

#include <vector>

#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// A file's merges, best first. A part is a byte, or 256 plus the index of an entry. Without `lefts`
// and `rights`, as in a rank file, any two parts that spell a result may join.
struct MergeList {
  std::span<const u32> results;  // indices of entries
  std::span<const u32> lefts, rights;
};

// The merges that can ever happen, in no order. A part is a byte, or 256 plus an index in the list.
struct LastMerges {
  std::vector<u32> indices;  // in the list
  std::vector<u32> lefts, rights;
};

// Wherever an entry forms, no merge has crossed its edges, so it formed just as it does alone. It
// can therefore form only by the last merge of its own encoding, and an entry that does not encode
// to itself is unreachable. This finds those last merges; dropping all others changes no result.
LastMerges find_last_merges(Entries entries, MergeList list);

}  // namespace bitmill
