#include "tokenizer/entries/texts.h"

#include <vector>

#include "tokenizer/kernels.h"
#include "tokenizer/text/utf8.h"

namespace bitmill {

bool are_texts(Entries entries) {
  const Bytes data = entries.data;
  const auto begins_character = [&](u32 at) {
    return at == data.size() || !utf8::is_continuation(data[at]);
  };
  return Kernels::of("portable").survey_utf8(data).valid == data.size() &&
         std::ranges::all_of(entries.starts, begins_character);
}

Buffer<u32> count_characters(Entries entries) {
  Buffer<u32> counts;
  counts.room(entries.size());
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    const Bytes text = entries[entry];
    counts.push(static_cast<u32>(text.size() - std::ranges::count_if(text, utf8::is_continuation)));
  }
  return counts;
}

Spaced write_spaces(Entries entries, Bytes marker) {
  Spaced spaced{PackedTexts(entries.data.size()), {}, {}};
  spaced.markers.room(entries.size());
  spaced.leading.room(entries.size());
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    const Bytes text = entries[entry];
    u8* const to = spaced.entries.data.room(text.size());
    u32 size = 0, markers = 0;
    bool leading = true, only_spaces = true;
    for (size_t at = 0; at < text.size();) {
      const bool is_marker = text[at] == marker[0] && marker.size() <= text.size() - at &&
                             std::ranges::equal(text.subspan(at, marker.size()), marker);
      if (is_marker) {
        to[size++] = ' ', at += marker.size();
        ++markers, leading = only_spaces;
      } else {
        only_spaces &= text[at] == ' ';
        to[size++] = text[at++];
      }
    }
    spaced.entries.data.advance(size);
    spaced.entries.end_entry();
    spaced.markers.push(markers);
    spaced.leading.push(leading);
  }
  return spaced;
}

Unspelled unspell(Entries texts, std::span<const u32> alphabet) {
  constexpr u32 kForeign = 256;
  std::vector<u32> byte_of(std::ranges::max(alphabet) + 2, kForeign);
  for (u32 byte = 0; byte < alphabet.size(); ++byte) byte_of[alphabet[byte]] = byte;

  Unspelled read{PackedTexts(texts.data.size()), {}};
  read.literal.room(texts.size());
  for (size_t entry = 0; entry < texts.size(); ++entry) {
    const Bytes text = texts[entry];
    u8* const to = read.entries.data.room(text.size());
    size_t size = 0;
    u32 seen = 0;
    for (size_t at = 0; at < text.size();) {
      const u32 byte = byte_of[std::min<size_t>(utf8::read(text.data(), at), byte_of.size() - 1)];
      to[size++] = static_cast<u8>(byte);
      seen |= byte;
    }
    const bool is_literal = seen & kForeign;
    is_literal ? read.entries.data.append(text) : read.entries.data.advance(size);
    read.entries.end_entry();
    read.literal.push(is_literal);
  }
  return read;
}

}  // namespace bitmill
