#pragma once

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#include "core/system.h"
#include "core/types.h"

namespace bitmill {

// A growing array of plain values. Unlike std::vector it leaves new room untouched, and it always
// has kSlack bytes beyond its capacity.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T& operator[](size_t index) const { return data_[index]; }
  std::span<const T> view() const { return {data_, size_}; }

  bool has_room(size_t count) const { return size_ + count < capacity_; }

  // Makes room for `count` more values and returns where they go; `advance` then keeps them.
  T* room(size_t count) {
    if (!has_room(count)) [[unlikely]]
      reallocate(std::max(size_ + count + 1, 2 * capacity_));
    return data_ + size_;
  }
  void advance(size_t count) { size_ += count; }
  void truncate(size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  // Empties the buffer, and returns room for `count` values.
  T* reuse(size_t count) {
    clear();
    return room(count);
  }

  void push(T value) {
    *room(1) = value;
    ++size_;
  }

  void append(std::span<const T> values) {
    std::copy(values.begin(), values.end(), room(values.size()));
    size_ += values.size();
  }

  void shrink_to_fit() { reallocate(size_); }

  // Gives back the memory if an unusually large input has grown it.
  void trim() {
    if (capacity_ * sizeof(T) > (size_t{4} << 20)) *this = Buffer();
  }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  [[gnu::noinline]] void reallocate(size_t capacity) {
    const size_t bytes = capacity * sizeof(T) + kSlack;
    void* block = std::realloc(data_, bytes);
    if (!block) throw std::bad_alloc();
    prefer_huge_pages(block, bytes);
    data_ = static_cast<T*>(block);
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace bitmill
