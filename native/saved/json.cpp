#include "saved/json.h"

#include <charconv>

#include "core/errors.h"

namespace bitmill::saved {
namespace {

void check(bool sound) {
  if (!sound) throw FormatError("the image is damaged: its JSON is malformed");
}

std::string_view between(std::string_view text, char open, char close) {
  check(text.size() >= 2 && text.front() == open && text.back() == close);
  return text.substr(1, text.size() - 2);
}

}  // namespace

u64 Json::number() const {
  u64 value = 0;
  const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value);
  check(error == std::errc() && end == text_.data() + text_.size());
  return value;
}

std::string_view Json::string() const { return between(text_, '"', '"'); }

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
