#pragma once

#include <string_view>

#include "core/image.h"

namespace bitmill::saved {

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const u8*>(text.data()), text.size()};
}

inline std::string_view chars_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Strings that lie end to end.
class StringTable {
 public:
  explicit StringTable(const Image& image)
      : data_(image.array<u8>("data")), starts_(image.starts("starts", data_.size())) {}

  size_t size() const { return starts_.size() - 1; }
  Bytes operator[](size_t at) const {
    return data_.subspan(starts_[at], starts_[at + 1] - starts_[at]);
  }

 private:
  Bytes data_;
  Indices starts_;
};

}  // namespace bitmill::saved
