#include "saved/json.h"

#include <charconv>

#include "core/errors.h"
#include "tokenizer/text/utf8.h"

namespace bitmill::saved {
namespace {

void check(bool sound) {
  if (!sound) throw FormatError("the image is damaged: its JSON is malformed");
}

std::string_view between(std::string_view text, char open, char close) {
  check(text.size() >= 2 && text.front() == open && text.back() == close);
  return text.substr(1, text.size() - 2);
}

// Takes the four digits that follow a backslash and a `u`.
u32 take_code_unit(std::string_view& rest) {
  u32 unit = 0;
  check(rest.size() >= 4 &&
        std::from_chars(rest.data(), rest.data() + 4, unit, 16).ptr == rest.data() + 4);
  rest.remove_prefix(4);
  return unit;
}

}  // namespace

u64 Json::number() const {
  u64 value = 0;
  const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value);
  check(error == std::errc() && end == text_.data() + text_.size());
  return value;
}

std::string_view Json::string() const { return between(text_, '"', '"'); }

std::string Json::text() const {
  constexpr std::string_view kEscapes = "\"\\/bfnrt", kEscaped = "\"\\/\b\f\n\r\t";
  std::string_view rest = string();
  std::string found;
  for (size_t at; (at = rest.find('\\')) != rest.npos;) {
    check(at + 1 < rest.size());
    found += rest.substr(0, at);
    const char escape = rest[at + 1];
    rest.remove_prefix(at + 2);
    if (escape != 'u') {
      check(kEscapes.find(escape) != kEscapes.npos);
      found += kEscaped[kEscapes.find(escape)];
      continue;
    }
    u32 code = take_code_unit(rest);
    if (code >> 10 == 0xD800 >> 10 && rest.starts_with("\\u")) {
      std::string_view after = rest.substr(2);
      if (const u32 low = take_code_unit(after); low >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
        rest = after;
      }
    }
    u8 bytes[4];
    found.append(bytes, utf8::write(code, bytes));
  }
  return found += rest;
}

std::vector<Json> Json::items() const { return parts('[', ']'); }

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  const std::vector<Json> all = parts('{', '}');
  check(all.size() % 2 == 0);
  std::vector<std::pair<std::string_view, Json>> pairs;
  for (size_t i = 0; i < all.size(); i += 2) pairs.emplace_back(all[i].string(), all[i + 1]);
  return pairs;
}

Json Json::operator[](std::string_view name) const {
  for (const auto& [key, value] : members()) {
    if (key == name) return value;
  }
  return Json();
}

std::vector<Json> Json::parts(char open, char close) const {
  const std::string_view inner = between(text_, open, close);
  std::vector<Json> found;
  size_t begin = 0, depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < inner.size(); ++at) {
    const char here = inner[at];
    if (in_string || here == '"') {
      in_string ^= here == '"';
      at += here == '\\';
    } else if (here == '[' || here == '{') {
      ++depth;
    } else if (here == ']' || here == '}') {
      check(depth-- > 0);
    } else if (depth == 0 && (here == ',' || here == ':')) {
      found.emplace_back(inner.substr(begin, at - begin));
      begin = at + 1;
    }
  }
  check(depth == 0 && !in_string);
  if (!inner.empty()) found.emplace_back(inner.substr(begin));
  return found;
}

}  // namespace bitmill::saved
