#pragma once

#include "core/image.h"
#include "saved/json.h"

namespace bitmill::saved {

// A saved image, as docs/images.md lays it out. Its checksum is not verified.
class File {
 public:
  // The bytes begin at a multiple of 64, as a mapped file does, and outlive all that is made of it.
  File(Bytes bytes, std::string_view kind, u64 tables_version);

  Json operator[](std::string_view section) const { return sections_[section]; }

  // Of an object whose members are arrays.
  Image tables(Json arrays) const;

  template <class T>
  std::span<const T> array(Json reference) const {
    const Bytes bytes = find(reference).first;
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

 private:
  // The bytes, and those of one item.
  std::pair<Bytes, size_t> find(Json reference) const;

  Json sections_;
  Bytes arrays_;
};

}  // namespace bitmill::saved
