#pragma once

#include "core/image.h"
#include "saved/json.h"

namespace bitmill::saved {

// A saved image, as docs/images.md lays it out. Its checksum is not verified.
class File {
 public:
  // `bytes` must be aligned to 64, as a mapped file is, and must outlive everything made from them.
  // The tables may be of `tables_version`, or of that many earlier ones.
  File(Bytes bytes, std::string_view kind, u64 tables_version, u64 earlier = 0);

  Json operator[](std::string_view section) const { return sections_[section]; }

  // The tables of a JSON object whose members are references to arrays.
  Image tables(Json arrays) const;

  template <class T>
  std::span<const T> array(Json reference) const {
    const Bytes bytes = find(reference).first;
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

 private:
  // Returns an array's bytes, and the size of one item.
  std::pair<Bytes, size_t> find(Json reference) const;

  Json sections_;
  Bytes arrays_;
};

}  // namespace bitmill::saved
