#pragma once

#include <optional>

#include "saved/string_table.h"

namespace bitmill::saved {

// Tokens by id and ids by token, as tokenizer.json writes them.
class Lexicon {
 public:
  explicit Lexicon(const Image& image)
      : tokens_(image),
        ids_(image.indices("ids", Image::kAnySize, tokens_.size())),
        places_(image.indices("places", tokens_.size() + 1)) {}

  std::optional<u32> id_of(std::string_view token) const {
    size_t low = 0;
    for (size_t high = tokens_.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      chars_of(tokens_[middle]) < token ? low = middle + 1 : high = middle;
    }
    if (low == tokens_.size() || chars_of(tokens_[low]) != token) return {};
    return ids_[low];
  }

  std::optional<Bytes> token_of(u32 id) const {
    if (id >= places_.size() || places_[id] == 0) return {};
    return tokens_[places_[id] - 1];
  }

 private:
  StringTable tokens_;  // in order
  Indices ids_;         // by token
  Indices places_;      // by id: its token's index plus one, or 0
};

}  // namespace bitmill::saved
