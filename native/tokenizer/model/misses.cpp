#include "tokenizer/model/misses.h"

namespace bitmill {

void Misses::start(size_t count, size_t bytes) {
  answers_.reuse(count);
  open_.reuse(count);
  unfolded_.reuse(count);
  ids_.reuse(bytes);
}

const Misses::Answer* Misses::add(Bytes word, WordCache& cache, const Fold& fold) {
  const bool cacheable = word.size() <= WordCache::kMaxWordBytes;
  const Key key = cacheable || word.size() <= fold.longest() ? Key::of(word) : Key{};
  const u64 hash = key.hash();
  WordCache::Slot* const slot = cacheable ? cache.slots().of(hash) : nullptr;

  const size_t index = answers_.size();
  Answer& answer = answers_[index];
  answer = {{word, ids_.data() + ids_.size(), 0}, Fold::kAbsent, 0, hash, slot};

  std::optional<std::span<const u32>> spilled;
  if (slot && slot->key == key) {
    // The claim may be left from an earlier batch, so it counts only if the words agree.
    const u32 claimant = slot->claimant();
    if (claimant < index && same_bytes(answers_[claimant].word.bytes, word))
      return &answers_[claimant];
    spilled = cache.recall(*slot, word);
  }
  answers_.advance(1);
  ids_.advance(word.size());
  if (spilled) {
    std::ranges::copy(*spilled, answer.word.ids);
    answer.word.count = static_cast<u32>(spilled->size());
  } else {
    if (slot) WordCache::claim(*slot, key, static_cast<u32>(index));
    fold.prefetch_slot(hash);
    open_.push(&answer);
  }
  return &answer;
}

void Misses::resolve(WordCache& cache, const Fold& fold, const Model& model, Counters& counters) {
  for (Answer* answer : open_.view()) {
    answer->fold_slot = static_cast<u32>(fold.candidate(answer->hash));
    fold.prefetch_record(answer->fold_slot);
  }
  for (Answer* answer : open_.view()) {
    const u32 id = fold.find(answer->word.bytes, answer->hash, answer->fold_slot);
    if (id < Fold::kWholeOnly) {
      answer->word.ids[0] = id;
      answer->word.count = 1;
      continue;
    }
    unfolded_.push(&answer->word);
    if (id !=
        Fold::kAbsent) {  // a key cannot tell a whole pre-token from a part, so never cache it
      answer->whole_only_id = id - Fold::kWholeOnly;
      answer->slot = nullptr;
    }
  }
  counters[Counters::kSpillHits] += answers_.size() - open_.size();
  counters[Counters::kFolded] += open_.size() - unfolded_.size();
  if (unfolded_.size()) model.encode({unfolded_.data(), unfolded_.size()}, counters);

  // Of the words that claimed one slot, the last holds it.
  for (const Answer* answer : open_.view()) {
    WordCache::Slot* const slot = answer->slot;
    if (slot && slot->count == 0 && slot->claimant() == answer - answers_.data()) {
      cache.remember(*slot, answer->word.bytes, {answer->word.ids, answer->word.count});
    }
  }
}

}  // namespace bitmill
