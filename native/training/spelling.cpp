#include "training/spelling.h"

namespace bitmill::training {

CharacterCounts count_characters(const WordCounts& words) {
  CharacterCounts found;
  for (size_t index = 0; index < words.size(); ++index) {
    const Bytes word = words.word(index);
    for (size_t at = 0; at < word.size();) {
      const bool follows = at > 0;
      const u32 code = utf8::read(word.data(), at);
      if (code >= found.counts.size()) {
        found.counts.resize(code + 1);
        found.places.resize(code + 1);
      }
      found.counts[code] += words.count(index);
      found.places[code] |= static_cast<u8>(1 << (2 * follows + (at < word.size())));
    }
  }
  return found;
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
