// Loops over the text of all of a vocabulary's entries.
#pragma once

#include "core/buffer.h"
#include "tokenizer/model/vocabulary.h"

namespace bitmill {

// Entries that are being written: append to `data`, and then end the entry.
struct PackedTexts {
  Buffer<u8> data;
  Buffer<u32> starts;

  explicit PackedTexts(size_t most_bytes) {
    data.room(most_bytes);
    starts.push(0);
  }

  void end_entry() { starts.push(static_cast<u32>(data.size())); }
  Entries entries() const { return {data.view(), starts.view()}; }
};

// Whether each entry is valid UTF-8. It reads past the data, as kernels do.
bool are_texts(Entries entries);

Buffer<u32> count_characters(Entries entries);

struct Spaced {
  PackedTexts entries;
  Buffer<u32> markers;  // by entry: the number of markers that it had
  Buffer<u8> leading;   // by entry: whether only spaces came before its markers
};

// The entries with a space for each `marker`, which must not be empty.
Spaced write_spaces(Entries entries, Bytes marker);

struct Unspelled {
  PackedTexts entries;
  // by entry: whether it has a character outside the alphabet, and is unchanged
  Buffer<u8> literal;
};

// Turns byte-level spellings back into bytes. `alphabet` has the character of each byte.
Unspelled unspell(Entries texts, std::span<const u32> alphabet);

}  // namespace bitmill
