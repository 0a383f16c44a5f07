#pragma once

#include "core/image.h"
#include "tokenizer/kernels.h"

namespace bitmill {

// Numbered strings of UTF-8 for steps to write. Each has kSlack readable bytes after it.
class Strings {
 public:
  Strings(const Image& image, const Kernels& kernels)
      : data_(image.array<u8>("data")), starts_(image.starts("starts", data_.size())) {
    const size_t end = starts_[size()];
    check_table(end + kSlack <= data_.size() &&
                    kernels.survey_utf8(data_.first(end)).valid == end &&
                    starts_.all([&](u32 at) { return (data_[at] & 0xC0) != 0x80; }),
                "strings");
  }

  // The only string of an image.
  static Bytes one(const Image& image, const Kernels& kernels) {
    const Strings strings(image, kernels);
    check_table(strings.size() == 1, "string");
    return strings[0];
  }

  size_t size() const { return starts_.size() - 1; }
  Bytes operator[](size_t index) const {
    return {data_.data() + starts_[index], data_.data() + starts_[index + 1]};
  }

 private:
  Bytes data_;
  Indices starts_;
};

}  // namespace bitmill
