#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "core/types.h"

namespace bitmill::saved {

// A value in the JSON of an image, which has no spaces. It is parsed only as far as it is asked.
class Json {
 public:
  explicit Json(std::string_view text = "null") : text_(text) {}

  bool is_null() const { return text_ == "null"; }
  bool is_true() const { return text_ == "true"; }
  u64 number() const;
  std::string_view string() const;  // with its escapes as they stand
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;

  // Null if there is no such member.
  Json operator[](std::string_view name) const;

 private:
  // What lies between the commas and colons of this array or object.
  std::vector<Json> parts(char open, char close) const;

  std::string_view text_;
};

}  // namespace bitmill::saved
