#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/types.h"

namespace bitmill::saved {

// A value in an image's JSON, which has no whitespace. It is parsed lazily.
class Json {
 public:
  explicit Json(std::string_view text = "null") : text_(text) {}

  bool is_null() const { return text_ == "null"; }
  bool is_true() const { return text_ == "true"; }
  u64 number() const;
  std::string_view string() const;  // escapes are not decoded
  std::string text() const;         // a string as UTF-8, with its escapes decoded
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;

  // Null if there is no such member.
  Json operator[](std::string_view name) const;

 private:
  // Splits this array or object at its top-level commas and colons.
  std::vector<Json> parts(char open, char close) const;

  std::string_view text_;
};

}  // namespace bitmill::saved
