// Reads the long lists of a tokenizer.json without making an object of each token.
//
// The JSON must be well formed. Each function returns nullopt for a list of over `most` items, or
// one that is not written in the usual way. Python then reads the list itself, and reports any
// error.
#pragma once

#include <optional>

#include "tokenizer/entries/texts.h"

namespace bitmill {

template <class Number>
struct NumberedTexts {
  PackedTexts texts;
  Buffer<Number> numbers;
};

// {"token": id, ...}
std::optional<NumberedTexts<u32>> read_json_ids(Bytes json, size_t most);

// [["token", score], ...], with the rounding of formats/tokenizer_json/scores.py.
std::optional<NumberedTexts<double>> read_json_scores(Bytes json, size_t most);

// [["left", "right"], ...] or ["left right", ...], as each merge's two parts in turn.
std::optional<PackedTexts> read_json_merges(Bytes json, size_t most);

}  // namespace bitmill
