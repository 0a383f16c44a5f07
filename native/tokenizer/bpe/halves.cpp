#include "tokenizer/bpe/halves.h"

#include "tokenizer/model/entry_index.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {

std::optional<Halves> find_halves(Entries entries, std::span<const u32> chosen, size_t most) {
  const EntryIndex index(entries, chosen);
  Halves found;
  for (const u32 whole : chosen) {
    const Bytes text = entries[whole];
    for (size_t at = 1; at < text.size(); ++at) {
      if (utf8::is_continuation(text[at])) continue;
      const u32 left = index.find(text.first(at));
      const u32 right = left == EntryIndex::kAbsent ? left : index.find(text.subspan(at));
      if (right == EntryIndex::kAbsent) continue;
      found.lefts.push_back(left);
      found.rights.push_back(right);
      found.wholes.push_back(whole);
    }
    if (found.wholes.size() > most) return std::nullopt;
  }
  return found;
}

}  // namespace bitmill
