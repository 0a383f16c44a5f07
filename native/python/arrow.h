// Reads a column or table of any library in place, through the Arrow C stream interface.
#pragma once

#include <deque>
#include <string_view>

#include "python/convert.h"

namespace bitmill::python {

// The layouts of these three are fixed by Arrow's specification.
struct ArrowSchema {
  const char *format, *name, *metadata;
  i64 flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  i64 length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

// Owns the schema and all chunks of the stream that `__arrow_c_stream__` has returned.
class ArrowChunks {
 public:
  template <class Part>
  struct Owned : Part {
    Owned() : Part{} {}
    Owned(const Owned&) = delete;
    ~Owned() {
      if (this->release) this->release(this);
    }
  };

  explicit ArrowChunks(const nb::capsule& capsule);

  Owned<ArrowSchema> schema;
  std::deque<Owned<ArrowArray>> chunks;
};

// The values of one chunk. Nothing here checks that a row exists.
class ArrowValues {
 public:
  ArrowValues(const ArrowSchema& schema, const ArrowArray& array)
      : schema_(schema), array_(array) {}

  size_t size() const { return array_.length; }
  bool is_null(size_t row) const { return array_.null_count && array_.buffers[0] && !bit(0, row); }

  // The row of a dictionary that a code stands for.
  bool is_coded() const { return schema_.dictionary; }
  ArrowValues dictionary() const { return {*schema_.dictionary, *array_.dictionary}; }
  size_t code(size_t row) const;

  // Whether the values are strings or binary, in any of their layouts.
  bool holds_bytes() const;
  Bytes bytes(size_t row) const;

 private:
  template <class T>
  T item(size_t row) const {
    return load<T>(buffer(1) + (array_.offset + row) * sizeof(T));
  }
  bool bit(size_t index, size_t row) const {
    return buffer(index)[(array_.offset + row) / 8] >> (array_.offset + row) % 8 & 1;
  }
  const u8* buffer(size_t index) const { return static_cast<const u8*>(array_.buffers[index]); }
  template <class Offset>
  Bytes between_offsets(size_t row) const;
  Bytes viewed(size_t row) const;

  const ArrowSchema& schema_;
  const ArrowArray& array_;
};

}  // namespace bitmill::python
