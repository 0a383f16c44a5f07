// What all calls of bitmill.h do: check their arguments, and turn exceptions into statuses.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "bitmill.h"
#include "saved/errors.h"

namespace bitmill::c {

struct ArgumentError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct FileError : std::runtime_error {
  using runtime_error::runtime_error;
};

// Reports the exception that is being handled.
bitmill_status report(bitmill_error** error) noexcept;

template <class Work>
bitmill_status guard(bitmill_error** error, Work work) noexcept {
  if (error) *error = nullptr;
  try {
    work();
    return BITMILL_OK;
  } catch (...) {
    return report(error);
  }
}

// `name` is the argument's, as in bitmill.h.
template <class T>
T& required(T* pointer, const char* name) {
  if (!pointer) throw ArgumentError(std::string(name) + " is null");
  return *pointer;
}

// As `guard`, for work that returns a unique_ptr, which the caller gets through `handle`.
template <class T, class Make>
bitmill_status give(T** handle, const char* name, bitmill_error** error, Make make) noexcept {
  return guard(error, [&] {
    required(handle, name) = nullptr;
    *handle = make().release();
  });
}

// Throws unless that many items could be in memory there. Only an empty array may be null.
void check_array(const void* data, size_t count, size_t item_size, const char* name);

template <class T>
std::span<T> array(T* data, size_t count, const char* name) {
  check_array(data, count, sizeof(T), name);
  return {data, count};
}

// The result's data is never null.
inline std::string_view view(bitmill_text text, const char* name) {
  check_array(text.data, text.size, 1, name);
  return {text.data ? text.data : "", text.size};
}

void check_flags(uint32_t flags, uint32_t known);

}  // namespace bitmill::c
