#include "training/spelling.h"

namespace bitmill::training {
namespace {

template <class Visit>
void for_each_character_of(Bytes word, Visit visit) {
  for (size_t at = 0; at < word.size();) {
    const bool follows = at > 0;
    const u32 code = utf8::read(word.data(), at);
    visit(code, 2u * follows + (at < word.size()));
  }
}

}  // namespace

CharacterCounts count_characters(const WordCounts& words) {
  CharacterCounts found;
  for (size_t index = 0; index < words.size(); ++index) {
    const u64 count = words.count(index);
    for_each_character_of(words.word(index), [&](u32 code, u32 place) {
      if (code >= found.counts.size()) {
        found.counts.resize(code + 1);
        found.places.resize(code + 1);
      }
      found.counts[code] += count;
      found.places[code] |= static_cast<u8>(1 << place);
    });
  }
  return found;
}

void spell_characters(const WordCounts& words, std::span<const u32> ids, Pairs& pairs, Poll poll) {
  pairs.reserve(words.size(), words.bytes());
  std::vector<u32> spelled;
  for (size_t index = 0; index < words.size(); ++index) {
    const Bytes word = words.word(index);
    if (spelled.size() < word.size()) spelled.resize(word.size());
    u32* end = spelled.data();
    for_each_character_of(word, [&](u32 code, u32 place) {
      *end++ = 4 * code + place < ids.size() ? ids[4 * code + place] : Pairs::kGap;
    });
    pairs.add_word({spelled.data(), end}, words.count(index));
    if (index % 256 == 0) poll();
  }
}

void spell_words(const WordCounts& words, const Encoder& encoder, Pairs& pairs, Poll poll) {
  pairs.reserve(words.size(), words.bytes());
  const Encoder::Loan worker(encoder);
  Window& window = worker->bench.window;
  for (size_t index = 0; index < words.size(); ++index) {
    window.text.clear();
    window.text.append(words.word(index));
    window.is_utf8 = window.is_ascii = false;
    window.start_whole();
    worker->ids.clear();
    encoder.emit(*worker, worker->ids);
    pairs.add_word(worker->ids.view(), words.count(index));
    if (index % 256 == 0) poll();
  }
}

}  // namespace bitmill::training
