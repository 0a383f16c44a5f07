#include "tokenizer/model/fold.h"

#include "core/buffer.h"
#include "tokenizer/model/hash.h"
#include "tokenizer/model/word_table.h"

namespace bitmill {

namespace {

bool fits_cache(Bytes word) { return !word.empty() && word.size() <= WordTable::kMaxWordBytes; }

void add_record(Fold::Packed& packed, Bytes word, std::span<const u32> ids) {
  if (ids.size() > word.size()) return;
  const size_t at = packed.records.size();
  packed.records.resize(at + Record::units(word.size(), ids.size()));
  Record::write(&packed.records[at], word, ids);
  u8 padded[WordTable::kMaxWordBytes + kSlack];  // hashing reads past the word
  u8* const end = std::ranges::copy(word, padded).out;
  std::fill_n(end, 32, 0);
  packed.hashes.push_back(word_hash::of({padded, end}));
}

// Leaves out the words that are fragile, and those that the model refuses.
void add_encoded(Fold::Packed& packed, std::span<const Bytes> texts, const Model& model) {
  size_t bytes = 0;
  for (const Bytes text : texts) bytes += text.size();
  Buffer<u32> ids;
  u32* room = ids.room(model.ids_per_byte() * bytes);
  std::vector<Word> words;
  for (const Bytes text : texts) {
    words.push_back({text, std::exchange(room, room + model.ids_per_byte() * text.size())});
  }
  std::vector<Word*> batch;
  for (Word& word : words) batch.push_back(&word);
  try {
    Counters counters;
    model.encode(batch, counters);
  } catch (const InputError&) {
    if (texts.size() == 1) return;
    for (const Bytes& text : texts) add_encoded(packed, {&text, 1}, model);
    return;
  }
  for (const Word& word : words) {
    if (!word.fragile) add_record(packed, word.bytes, {word.ids, word.count});
  }
}

}  // namespace

Fold::Packed Fold::pack(Entries entries, std::span<const u32> chosen, std::span<const u32> ids) {
  Packed packed;
  for (const u32 entry : chosen) {
    if (fits_cache(entries[entry])) add_record(packed, entries[entry], ids.subspan(entry, 1));
  }
  return packed;
}

Fold::Packed Fold::pack(Entries entries, std::span<const u32> chosen, const Model& model) {
  constexpr size_t kBatch = 256;
  Packed packed;
  std::vector<Bytes> texts;
  for (size_t first = 0; first < chosen.size(); first += kBatch) {
    texts.clear();
    for (const u32 entry : chosen.subspan(first, std::min(kBatch, chosen.size() - first))) {
      if (fits_cache(entries[entry])) texts.push_back(entries[entry]);
    }
    if (!texts.empty()) add_encoded(packed, texts, model);
  }
  return packed;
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
