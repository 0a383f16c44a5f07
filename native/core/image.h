#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "core/errors.h"
#include "core/types.h"

namespace bitmill {

// An image may be untrusted, so the code that reads a table first checks everything that keeps its
// loops within bounds. A table that passes can still give wrong results; the checksum detects that.
inline void check_table(bool sound, const std::string& name) {
  if (!sound) throw FormatError("the compiled table '" + name + "' is damaged");
}

// Indices that are 16 bits wide if all of them fit, and otherwise 32.
class Indices {
 public:
  Indices(const u8* data, size_t size, bool wide) : data_(data), size_(size), wide_(wide) {}

  const u8* data() const { return data_; }
  size_t size() const { return size_; }
  bool is_wide() const { return wide_; }
  u32 operator[](size_t at) const {
    return wide_ ? load<u32>(data_ + 4 * at) : load<u16>(data_ + 2 * at);
  }

  template <class Test>
  bool all(Test test) const {
    bool passed = true;
    for (size_t at = 0; at < size_; ++at) passed &= test((*this)[at]);
    return passed;
  }

 private:
  const u8* data_;
  size_t size_;
  bool wide_;
};

// A view of the named arrays that the compiler made. The caller must keep the arrays alive.
class Image {
 public:
  static constexpr size_t kAnySize = ~size_t{0};

  void add(std::string name, Bytes bytes, size_t item_size) {
    arrays_.emplace(std::move(name), Array{bytes, item_size});
  }

  // The arrays whose names begin with "`prefix`.", under the rest of their names.
  Image section(const std::string& prefix) const {
    Image part;
    const std::string start = prefix + ".";
    for (auto at = arrays_.lower_bound(start); at != arrays_.end() && at->first.starts_with(start);
         ++at) {
      part.arrays_.emplace(at->first.substr(start.size()), at->second);
    }
    return part;
  }

  bool empty() const { return arrays_.empty(); }

  template <class T>
  std::span<const T> array(const std::string& name, size_t size = kAnySize) const {
    const Bytes bytes = find(name).bytes;
    check_table(reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(T) == 0 &&
                    (size == kAnySize || bytes.size() == size * sizeof(T)),
                name);
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  template <class T>
  const T* data(const std::string& name, size_t size) const {
    return array<T>(name, size).data();
  }

  // A table of indices, each of which is checked to be below `limit`.
  Indices indices(const std::string& name, size_t limit = kAnySize, size_t size = kAnySize) const {
    const auto [bytes, item_size] = find(name);
    check_table(item_size == 2 || item_size == 4, name);
    const Indices found(bytes.data(), bytes.size() / item_size, item_size == 4);
    check_table(size == kAnySize || found.size() == size, name);
    check_table(limit == kAnySize || found.all([&](u32 index) { return index < limit; }), name);
    return found;
  }

  // A table of ascending offsets, none above `total`: the start of each row, then the end of the
  // last.
  Indices starts(const std::string& name, size_t total) const {
    const Indices found = indices(name, total + 1);
    u32 last = 0;
    check_table(found.size() && found.all([&](u32 at) { return std::exchange(last, at) <= at; }),
                name);
    return found;
  }

  // Scalars are stored as one u64.
  template <class T = u64>
  T scalar(const std::string& name, u64 most = ~u64{0}) const {
    const u64 value = *data<u64>(name, 1);
    check_table(value <= most, name);
    return static_cast<T>(value);
  }

  double real(const std::string& name) const { return *data<double>(name, 1); }

 private:
  struct Array {
    Bytes bytes;
    size_t item_size;
  };

  const Array& find(const std::string& name) const {
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) throw FormatError("the compiled tables lack '" + name + "'");
    return found->second;
  }

  std::map<std::string, Array> arrays_;
};

}  // namespace bitmill
