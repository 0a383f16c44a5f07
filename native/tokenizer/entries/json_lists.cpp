#include "tokenizer/entries/json_lists.h"

#include <charconv>
#include <string_view>

#include "tokenizer/text/utf8.h"

namespace bitmill {
namespace {

// Each method consumes the element that it is named after, and returns whether that came next.
class Reader {
 public:
  explicit Reader(Bytes json) : at_(json.data()), end_(at_ + json.size()) {}

  bool take(u8 byte) {
    skip_spaces();
    return skip(byte);
  }

  template <class ReadItem>
  bool list(u8 open, u8 close, size_t most, ReadItem read_item) {
    if (!take(open)) return false;
    do {
      if (most-- == 0 || !read_item()) return false;
    } while (take(','));
    return take(close);
  }

  bool string(PackedTexts& texts) {
    if (!take('"')) return false;
    u8* const first = texts.data.room(end_ - at_);
    for (u8* to = first; to;) {
      const u8* at = at_;
      while (at < end_ && *at != '"' && *at != '\\') *to++ = *at++;
      at_ = at;
      if (skip('"')) {
        texts.data.advance(to - first);
        texts.end_entry();
        return true;
      }
      to = write_escape(to);
    }
    return false;
  }

  bool id(Buffer<u32>& ids) {
    skip_spaces();
    u64 value = 0;
    const size_t count = digits(value);
    ids.push(static_cast<u32>(value));
    return count > 0 && count < 10;
  }

  // Reads a score as the integer of all its digits, divided by a power of ten.
  bool score(Buffer<double>& scores) {
    const bool is_negative = take('-');
    u64 value = 0;
    const size_t whole = digits(value), places = skip('.') ? digits(value) : 0;
    double scale = is_negative ? -1 : 1;
    for (size_t i = 0; i < places; ++i) scale *= 10;
    scores.push(static_cast<double>(value) / scale);
    return whole > 0 && whole + places < 20 && (value || !is_negative);
  }

 private:
  bool skip(u8 byte) { return at_ < end_ && *at_ == byte && ++at_; }

  void skip_spaces() {
    while (at_ < end_ && *at_ <= ' ') ++at_;
  }

  size_t digits(u64& value) {
    const u8* const first = at_;
    while (at_ < end_ && *at_ >= '0' && *at_ <= '9') value = 10 * value + (*at_++ - '0');
    return at_ - first;
  }

  // Returns the end of what it wrote, or else null.
  u8* write_escape(u8* to) {
    if (end_ - at_ < 2) return nullptr;
    if (const size_t kind = std::string_view("\"\\/bfnrt").find(at_[1]); kind < 8) {
      at_ += 2;
      *to = "\"\\/\b\f\n\r\t"[kind];
      return to + 1;
    }
    u32 code, low;
    if (!unit(code)) return nullptr;
    if (code >> 10 == 0xD800 >> 10) {
      if (!unit(low) || low >> 10 != 0xDC00 >> 10) return nullptr;
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    return utf8::write(code, to);
  }

  // \uXXXX
  bool unit(u32& code) {
    if (!skip('\\') || !skip('u') || end_ - at_ < 4) return false;
    const char* const hex = reinterpret_cast<const char*>(std::exchange(at_, at_ + 4));
    return std::from_chars(hex, hex + 4, code, 16).ptr == hex + 4;
  }

  const u8 *at_, *const end_;
};

// Splits the last entry at its space. Returns false unless it has exactly one, or if it is the
// "#version" line.
bool halve_last(PackedTexts& texts) {
  const size_t count = texts.starts.size() - 1;
  const Bytes bytes = texts.entries()[count - 1];
  const std::string_view line(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const size_t space = line.find(' ');
  if (space == line.npos || space != line.rfind(' ') || line.starts_with("#version")) return false;
  texts.starts[count] = static_cast<u32>(texts.starts[count - 1] + space);
  std::ranges::copy(bytes.subspan(space + 1), &texts.data[texts.starts[count]]);
  texts.data.truncate(texts.data.size() - 1);
  texts.end_entry();
  return true;
}

}  // namespace

std::optional<NumberedTexts<u32>> read_json_ids(Bytes json, size_t most) {
  Reader in(json);
  NumberedTexts<u32> read{PackedTexts(json.size()), {}};
  const auto item = [&] { return in.string(read.texts) && in.take(':') && in.id(read.numbers); };
  if (!in.list('{', '}', most, item) || !are_texts(read.texts.entries())) return std::nullopt;
  return read;
}

std::optional<NumberedTexts<double>> read_json_scores(Bytes json, size_t most) {
  Reader in(json);
  NumberedTexts<double> read{PackedTexts(json.size()), {}};
  const auto item = [&] {
    return in.take('[') && in.string(read.texts) && in.take(',') && in.score(read.numbers) &&
           in.take(']');
  };
  if (!in.list('[', ']', most, item) || !are_texts(read.texts.entries())) return std::nullopt;
  return read;
}

std::optional<PackedTexts> read_json_merges(Bytes json, size_t most) {
  Reader in(json), ahead(json);
  PackedTexts read(json.size());
  const bool has_pairs = ahead.take('[') && ahead.take('[');
  const auto item = [&] {
    if (!has_pairs) return in.string(read) && halve_last(read);
    return in.take('[') && in.string(read) && in.take(',') && in.string(read) && in.take(']');
  };
  if (!in.list('[', ']', most, item) || !are_texts(read.entries())) return std::nullopt;
  return read;
}

}  // namespace bitmill
