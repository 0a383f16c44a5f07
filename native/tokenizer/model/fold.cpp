#include "tokenizer/model/fold.h"

#include "core/buffer.h"
#include "tokenizer/model/hash.h"
#include "tokenizer/model/word_cache.h"

namespace bitmill {

namespace {

// `ids_of(entry)` gives nothing for an entry that should be left out.
template <class IdsOf>
Fold::Packed pack_records(Entries entries, std::span<const u32> chosen, IdsOf ids_of) {
  std::vector<u32> records, hashes;
  u8 padded[WordCache::kMaxWordBytes + kSlack]{};  // hashing reads past the word
  for (const u32 entry : chosen) {
    const Bytes word = entries[entry];
    if (word.empty() || word.size() > WordCache::kMaxWordBytes) continue;
    const std::optional<std::span<const u32>> ids = ids_of(entry);
    if (!ids || ids->size() > word.size()) continue;
    const size_t at = records.size();
    records.resize(at + Record::units(word.size(), ids->size()));
    Record::write(&records[at], word, *ids);
    hashes.push_back(word_hash::of({padded, std::ranges::copy(word, padded).out}));
  }
  return {std::move(records), std::move(hashes)};
}

}  // namespace

Fold::Packed Fold::pack(Entries entries, std::span<const u32> chosen, std::span<const u32> ids) {
  return pack_records(entries, chosen, [&](u32 entry) { return ids.subspan(entry, 1); });
}

Fold::Packed Fold::pack(Entries entries, std::span<const u32> chosen, const Model& model) {
  std::vector<u32> ids(model.ids_per_byte() * WordCache::kMaxWordBytes);
  Counters counters;
  return pack_records(entries, chosen, [&](u32 entry) -> std::optional<std::span<const u32>> {
    Word word{entries[entry], ids.data()};
    Word* batch = &word;
    try {
      model.encode({&batch, 1}, counters);
    } catch (const InputError&) {
      return std::nullopt;
    }
    if (word.fragile) return std::nullopt;
    return std::span(word.ids, word.count);
  });
}

Fold::Fold(const Image& image)
    : seeds_{image.array<u32>("seeds"), image.array<u32>("hashes")},
      exceptions_(Entries::checked(image.array<u8>("exceptions.data"),
                                   image.array<u32>("exceptions.starts"))),
      exception_ids_(image.data<u32>("exceptions.ids", exceptions_.size())),
      slots_(std::bit_ceil(8 * exceptions_.size() + 2)),
      shift_(std::countl_zero(static_cast<u32>(slots_.size() - 1))) {
  Buffer<u8> padded;
  for (u32 entry = 0; entry < exceptions_.size(); ++entry) {
    padded.clear();
    padded.append(exceptions_[entry]);
    longest_ = std::max(longest_, padded.size());
    size_t at = word_hash::of(padded.view()) >> shift_;
    while (slots_[at]) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = entry + 1;
  }
}

}  // namespace bitmill
