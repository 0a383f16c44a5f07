#include "tokenizer/model/fold.h"

#include "core/buffer.h"

namespace bitmill {

Fold::Tables Fold::build(Entries entries, std::span<const u32> ids) {
  Tables tables{std::vector<u32>(std::bit_ceil(2 * entries.size() + 1)), {0}};
  Buffer<u8> padded;
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    if (ids[entry] == kAbsent) continue;
    const Bytes word = entries[entry];
    const size_t offset = tables.records.size();
    if (offset >> (32 - kTagBits)) throw LimitError("the vocabulary's entries are too large");
    tables.records.resize(offset + 2 + (word.size() + 3) / 4);
    tables.records[offset] = ids[entry];
    tables.records[offset + 1] = static_cast<u32>(word.size());
    std::memcpy(tables.records.data() + offset + 2, word.data(), word.size());

    padded.clear();
    padded.append(word);
    const u64 hash = Key::of(padded.view()).hash();
    size_t slot = home(hash, tables.slots.size());
    while (tables.slots[slot]) slot = (slot + 1) & (tables.slots.size() - 1);
    tables.slots[slot] = static_cast<u32>(offset << kTagBits | tag(hash));
  }
  return tables;
}

}  // namespace bitmill
