#include "python/arrow.h"

namespace bitmill::python {
namespace {

void check_arrow(bool is_sound, const char* part) {
  if (!is_sound) throw InputError(std::string("the Arrow array's ") + part + " are damaged");
}

}  // namespace

ArrowChunks::ArrowChunks(const nb::capsule& capsule) {
  auto* const stream = static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
  if (!stream->release) throw InputError("the Arrow stream has been read already");
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* const cause = stream->get_last_error(stream);
    throw InputError(std::string("the Arrow stream failed: ") + (cause ? cause : "no cause given"));
  };
  check(stream->get_schema(stream, &schema));
  do {
    check(stream->get_next(stream, &chunks.emplace_back()));
  } while (chunks.back().release);
  chunks.pop_back();
}

size_t ArrowValues::code(size_t row) const {
  const size_t code = [&]() -> size_t {
    switch (schema_.format[0]) {
      case 'c':
        return item<i8>(row);
      case 'C':
        return item<u8>(row);
      case 's':
        return item<i16>(row);
      case 'S':
        return item<u16>(row);
      case 'i':
        return item<i32>(row);
      case 'I':
        return item<u32>(row);
      default:
        return item<u64>(row);
    }
  }();
  check_arrow(code < dictionary().size(), "indices");
  return code;
}

bool ArrowValues::holds_bytes() const {
  const std::string_view format = schema_.format;
  return format == "u" || format == "U" || format == "vu" || format == "z" || format == "Z" ||
         format == "vz";
}

Bytes ArrowValues::bytes(size_t row) const {
  const char layout = schema_.format[0];
  if (layout == 'v') return viewed(row);
  return layout == 'u' || layout == 'z' ? between_offsets<i32>(row) : between_offsets<i64>(row);
}

// The interface does not give the size of the data, so the last offset stands in for it.
template <class Offset>
Bytes ArrowValues::between_offsets(size_t row) const {
  const Offset begin = item<Offset>(row), end = item<Offset>(row + 1);
  check_arrow(0 <= begin && begin <= end && end <= item<Offset>(size()), "offsets");
  return {buffer(2) + begin, buffer(2) + end};
}

// A view takes 16 bytes. The data buffers follow the views, and a last buffer has their sizes.
//
//                    bytes 0 to 3   4 to 7       8 to 11           12 to 15
//   up to 12 bytes   size           the text itself
//   longer           size           its prefix   its data buffer   its offset there
Bytes ArrowValues::viewed(size_t row) const {
  const u8* const view = buffer(1) + 16 * (array_.offset + row);
  const u64 size = load<u32>(view), index = load<u32>(view + 8), offset = load<u32>(view + 12);
  if (size <= 12) return {view + 4, size};
  const size_t last = array_.n_buffers - 1;
  check_arrow(2 + index < last && offset + size <= load<u64>(buffer(last) + 8 * index), "views");
  return {buffer(2 + index) + offset, size};
}

}  // namespace bitmill::python
