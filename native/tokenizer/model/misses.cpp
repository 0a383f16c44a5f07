#include "tokenizer/model/misses.h"

#include "tokenizer/model/hash.h"

namespace bitmill {

void Misses::start(size_t count, size_t bytes, size_t ids_per_byte) {
  ids_per_byte_ = ids_per_byte;
  answers_.reuse(count);
  ids_.reuse(bytes * ids_per_byte);
  open_.clear();
  to_learn_.clear();
}

const Misses::Answer* Misses::add(Bytes word, u32 hash, const WordTable& table, const Fold& fold) {
  const bool cacheable = word.size() <= WordTable::kMaxWordBytes;
  if (word.size() > WordTable::kProbeBytes && (cacheable || word.size() <= fold.longest())) {
    hash = word_hash::of(word);
  }

  u16& recent = recent_[hash >> (32 - kRecentBits)];
  if (recent < answers_.size() && answers_[recent].hash == hash &&
      same_bytes(answers_[recent].word.bytes, word)) {
    return &answers_[recent];
  }
  recent = static_cast<u16>(answers_.size());
  Answer& answer = answers_[recent] = {{word, ids_.data() + ids_.size()}, Fold::kAbsent, hash};
  answers_.advance(1);
  ids_.advance(word.size() * ids_per_byte_);

  const bool was_probed = word.size() <= WordTable::kProbeBytes;
  if (const auto ids = cacheable && !was_probed ? table.find(word, hash) : std::nullopt) {
    std::ranges::copy(*ids, answer.word.ids);
    answer.word.count = static_cast<u32>(ids->size());
    return &answer;
  }
  const u32 exception = fold.find_exception(word, hash);
  if (exception < Fold::kAmbiguous) {
    answer.word.ids[answer.word.count++] = exception;
  } else {
    open_.push(&answer.word);
    if (exception != Fold::kAbsent) answer.id_if_whole = exception - Fold::kAmbiguous;
  }
  if (cacheable && answer.id_if_whole == Fold::kAbsent) to_learn_.push(&answer);
  return &answer;
}

void Misses::resolve(const Model& model, WordTable& table, Counters& counters) {
  if (open_.size()) model.encode({open_.data(), open_.size()}, counters);

  size_t units = 0, kept = 0;
  for (const Answer* answer : to_learn_.view()) {
    const Word& word = answer->word;
    if (word.fragile || word.count > word.bytes.size()) continue;
    units += Record::units(word.bytes.size(), word.count);
    prefetch(&table.view().bucket(answer->hash));
    to_learn_[kept++] = answer;
  }
  if (kept == 0) return;
  WordTable::Room room = table.reserve(units);
  for (const Answer* answer : to_learn_.view().first(kept)) {
    table.add(room, answer->word.bytes, answer->hash, {answer->word.ids, answer->word.count});
  }
}

}  // namespace bitmill
