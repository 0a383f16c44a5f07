#include "saved/offsets.h"

#include "tokenizer/text/utf8.h"

namespace bitmill::saved {

// Finds characters by number. Offsets nearly always ascend, so it walks from the last one found.
class OffsetFinisher::Cursor {
 public:
  explicit Cursor(Bytes text) : text_(text) {}

  size_t byte_of(i64 character) {
    for (; character_ < character && at_ < text_.size(); ++character_) {
      while (++at_ < text_.size() && utf8::is_continuation(text_[at_])) {
      }
    }
    for (; character_ > character && at_ > 0; --character_) {
      while (--at_ > 0 && utf8::is_continuation(text_[at_])) {
      }
    }
    return at_;
  }

  // U+FFFD if the text has no whole character there.
  u32 code_of(i64 character) {
    const size_t at = byte_of(character);
    const bool is_whole = at < text_.size() && !utf8::is_continuation(text_[at]) &&
                          utf8::width(text_[at]) <= text_.size() - at;
    return is_whole ? utf8::code_at(text_.data(), at) : 0xFFFD;
  }

 private:
  Bytes text_;
  size_t at_ = 0;
  i64 character_ = 0;
};

OffsetFinisher::OffsetFinisher(const Image& trims)
    : passes_(trims.array<u8>("passes")),
      spaces_(trims.indices("spaces")),
      characters_(trims.array<u32>("characters")) {}

void OffsetFinisher::finish(Bytes text, std::span<const u32> ids, std::span<i64> offsets) const {
  Cursor cursor(text);
  for (size_t i = 0; i < ids.size(); ++i) {
    i64 &begin = offsets[2 * i], &end = offsets[2 * i + 1];
    const auto [leading, trailing] =
        passes_.empty() ? Spaces{} : spaces_of(ids[i], begin, end, cursor);
    for (const bool spares : passes_) {
      const bool is_spared = spares && leading == 1 && (i == 0 || begin == 0);
      begin = std::min(begin + leading - is_spared, end);
      if (end >= trailing) end = std::max(end - trailing, begin);
    }
    begin = static_cast<i64>(cursor.byte_of(begin));
    end = static_cast<i64>(cursor.byte_of(end));
  }
}

OffsetFinisher::Spaces OffsetFinisher::spaces_of(u32 id, i64 begin, i64 end, Cursor& cursor) const {
  if (id >= spaces_.size() / 2) check_table(false, "spaces");
  const size_t row = size_t{2} * id;
  if (spaces_[row]) return {i64{spaces_[row]} - 1, i64{spaces_[row + 1]} - 1};
  const auto is_space = [&](i64 at) { return std::ranges::count(characters_, cursor.code_of(at)); };
  Spaces found{};
  while (found.leading < end - begin && is_space(begin + found.leading)) ++found.leading;
  while (found.trailing < end - begin && is_space(end - 1 - found.trailing)) ++found.trailing;
  return found;
}

}  // namespace bitmill::saved
