// Views of the caller's feature values, which are not copied.
#pragma once

#include <vector>

#include "core/types.h"

namespace bitmill::forest {

struct Column {
  const u8* data;
  std::ptrdiff_t stride;  // in bytes; 0 if all rows share one value
  bool is_double;

  void read(size_t first, size_t count, double* to) const {
    if (is_double) return read_as<double>(first, count, to);
    read_as<float>(first, count, to);
  }

  // Bits are compared, so that NaN equals NaN.
  bool is_constant(size_t first, size_t count) const {
    return stride == 0 || (is_double ? repeats<u64>(first, count) : repeats<u32>(first, count));
  }

 private:
  const u8* row(size_t index) const { return data + static_cast<std::ptrdiff_t>(index) * stride; }

  template <class T>
  void read_as(size_t first, size_t count, double* __restrict to) const {
    const u8* const from = row(first);
    const std::ptrdiff_t step = stride, size = count;
    if (step == sizeof(T)) {  // this loop is vectorized
      for (size_t i = 0; i < count; ++i) to[i] = load<T>(from + i * sizeof(T));
    } else {
      for (std::ptrdiff_t i = 0; i < size; ++i) to[i] = load<T>(from + i * step);
    }
  }

  template <class Bits>
  bool repeats(size_t first, size_t count) const {
    const Bits value = load<Bits>(row(first));
    constexpr size_t kRun = 32;
    Bits differing = 0;
    for (size_t at = 1; at < count && !differing; at += kRun) {
      const size_t end = std::min(count, at + kRun);
#pragma GCC unroll 8
      for (size_t i = at; i < end; ++i) differing |= load<Bits>(row(first + i)) ^ value;
    }
    return !differing;
  }
};

struct Rows {
  std::vector<Column> columns;  // one for each of the model's features
  size_t count;
  std::span<const u64> group_ends;  // ascending, up to `count`
};

}  // namespace bitmill::forest
