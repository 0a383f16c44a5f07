#include "tokenizer/model/fold.h"

#include "core/buffer.h"
#include "tokenizer/model/hash.h"
#include "tokenizer/model/word_cache.h"

namespace bitmill {

std::vector<u32> Fold::pack(Entries entries, std::span<const u32> chosen,
                            std::span<const u32> ids) {
  std::vector<u32> records;
  for (const u32 entry : chosen) {
    const Bytes word = entries[entry];
    if (word.size() > WordCache::kMaxWordBytes) continue;
    const size_t at = records.size();
    records.resize(at + Record::units(word.size(), 1));
    Record::write(&records[at], word, ids.subspan(entry, 1));
  }
  records.resize(records.size() + kSlack / sizeof(u32));  // hashing reads past the last word
  return records;
}

Fold::Fold(const Image& image)
    : seeds_(image.array<u32>("seeds")),
      exceptions_{image.array<u8>("exceptions.data"), image.array<u32>("exceptions.starts")},
      exception_ids_(image.data<u32>("exceptions.ids")),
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
