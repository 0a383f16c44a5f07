#pragma once

#include <memory>
#include <new>

#include "saved/file.h"

namespace bitmill::c {

// An aligned copy of an image whose checksum is right. A file is read and not mapped, so that
// nothing done to it later can harm the program.
class OwnedImage {
 public:
  static OwnedImage read(const char* utf8_path);
  static OwnedImage copy(const void* image, size_t size);

  // These stay where they are when the object is moved.
  Bytes bytes() const { return {data_.get(), size_}; }

 private:
  static constexpr std::align_val_t kAlignment{saved::File::kAlignment};

  struct Free {
    void operator()(u8* data) const { operator delete(data, kAlignment); }
  };

  explicit OwnedImage(size_t size);

  std::unique_ptr<u8, Free> data_;
  size_t size_;
};

}  // namespace bitmill::c
