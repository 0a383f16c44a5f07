#pragma once

#include "core/image.h"
#include "saved/errors.h"
#include "saved/json.h"

namespace bitmill::saved {

// A saved image, as docs/images.md lays it out. Only `verify` reads its checksum.
class File {
 public:
  static constexpr size_t kHeader = 40, kAlignment = 64;

  // Throws unless `start` is how an image of `size` bytes begins. It reads only the header.
  static void check_header(Bytes start, u64 size);
  static void verify(Bytes bytes);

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
