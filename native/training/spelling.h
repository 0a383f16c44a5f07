// What counted words are made of: characters, or an encoder's tokens.
#pragma once

#include "tokenizer/encoder.h"
#include "training/pairs.h"
#include "training/word_counts.h"

namespace bitmill::training {

// By code point, up to the highest that occurs.
struct CharacterCounts {
  std::vector<u64> counts;
  std::vector<u8> places;  // bit 0: as a whole word, 1: only first, 2: only last, 3: in between
};

// The words must be valid UTF-8.
CharacterCounts count_characters(const WordCounts& words);

// Adds each word to `pairs` as the ids that the encoder's model gives it.
void spell_words(const WordCounts& words, const Encoder& encoder, Pairs& pairs, Poll poll);

// Adds each word as its characters. `ids` has four for each code point, one for each of the places
// above, and Pairs::kGap for a character that is not in the vocabulary.
void spell_characters(const WordCounts& words, std::span<const u32> ids, Pairs& pairs, Poll poll);

}  // namespace bitmill::training
