#pragma once

#include <map>
#include <string>

#include "core/errors.h"
#include "core/types.h"

namespace bitmill {

// A view of the named arrays that the compiler made. Whoever holds them keeps them alive.
class Image {
 public:
  void add(std::string name, Bytes bytes) { arrays_.emplace(std::move(name), bytes); }

  // The arrays whose names begin with "`prefix`.", under the rest of their names.
  Image section(const std::string& prefix) const {
    Image part;
    for (const auto& [name, bytes] : arrays_) {
      if (name.starts_with(prefix + ".")) part.add(name.substr(prefix.size() + 1), bytes);
    }
    return part;
  }

  bool empty() const { return arrays_.empty(); }

  template <class T>
  std::span<const T> array(const std::string& name) const {
    const auto found = arrays_.find(name);
    if (found == arrays_.end()) throw FormatError("the compiled tables lack " + name);
    return {reinterpret_cast<const T*>(found->second.data()), found->second.size() / sizeof(T)};
  }

  template <class T>
  const T* data(const std::string& name) const {
    return array<T>(name).data();
  }

  // Scalars are stored as one u64.
  template <class T = u64>
  T scalar(const std::string& name) const {
    return static_cast<T>(*data<u64>(name));
  }

 private:
  std::map<std::string, Bytes> arrays_;
};

}  // namespace bitmill
