#include "tokenizer/decoder.h"

#include <nanobind/stl/string.h>

#include "python/convert.h"
#include "tokenizer/kernels.h"

namespace bitmill::python {
namespace {

// The value of any integer but a bool, or -1 if it is beyond 64 bits.
i64 id_of(PyObject* item) {
  if (PyLong_CheckExact(item)) [[likely]] {
#if PY_VERSION_HEX >= 0x030C0000
    const auto* number = reinterpret_cast<PyLongObject*>(item);
    if (PyUnstable_Long_IsCompact(number)) return PyUnstable_Long_CompactValue(number);
#else
    if (Py_SIZE(item) == 1) return reinterpret_cast<PyLongObject*>(item)->ob_digit[0];
#endif
  } else if (PyBool_Check(item) || !PyIndex_Check(item)) {
    nb::raise_type_error("an id must be an int, not %s", Py_TYPE(item)->tp_name);
  }
  int overflow;
  const i64 id = PyLong_AsLongLongAndOverflow(nb::borrow(item).ptr(), &overflow);
  if (id == -1 && PyErr_Occurred()) nb::raise_python_error();
  return id;
}

// Half of all ints have their header in one cache line and their value in the next.
void prefetch_int(PyObject* item) {
  prefetch(item);
  prefetch(item + 1);
}

class BoundDecoder {
 public:
  BoundDecoder(const nb::dict& arrays, const std::string& instruction_set)
      : image_(arrays),
        decoder_((*image_).section("decoder")),
        kernels_(Kernels::of(instruction_set)) {}

  // `ids` is a list, or an array of int64.
  nb::object decode(nb::handle ids, nb::handle skip_special, bool skip_unknown, int output) const {
    const DecodeOptions options{flag(skip_special, "skip_special_tokens"), skip_unknown};
    Buffer<u8> bytes;
    bytes.room(4 * nb::len(ids));
    Decoder::Start start;
    const auto append = [&](std::span<const i64> some, size_t first) {
      const size_t taken = output == kTextOrNone ? decoder_.decode(some, options, bytes, start)
                                                 : decoder_.decode(some, options, bytes);
      if (taken == some.size()) return;
      const std::string id =
          nb::cast<std::string>(checked(PyObject_Str(ids[nb::int_(first + taken)].ptr())));
      throw InputError("id " + id + ", at position " + std::to_string(first + taken) +
                       ", is not in the vocabulary; decode with the tokenizer that made it, or "
                       "skip unknown ids");
    };

    if (PyList_Check(ids.ptr())) {
      constexpr size_t kAhead = 64;
      i64 some[512];
      // The size is read anew each time, since an item's __index__ could change the list.
      const auto size = [&] { return static_cast<size_t>(PyList_GET_SIZE(ids.ptr())); };
      for (size_t first = 0, count; first < size(); first += count) {
        for (count = 0; count < std::size(some) && first + count < size(); ++count) {
          prefetch_int(PyList_GET_ITEM(ids.ptr(), std::min(first + count + kAhead, size() - 1)));
          some[count] = id_of(PyList_GET_ITEM(ids.ptr(), first + count));
          decoder_.prefetch_spelling(some[count]);
        }
        append({some, count}, first);
      }
    } else {
      append(view(nb::cast<ArrayIn<i64>>(ids)), 0);
    }
    if (output == kBytes) return nb::bytes(bytes.data(), bytes.size());
    if (!start.is_in_table()) return nb::none();
    return to_str(bytes.view().subspan(start.dropped()), output == kTextOrNone);
  }

 private:
  // kTextOrNone also applies the rule for the start of a text. It gives None if the table does not
  // cover that start, or if the bytes are not valid UTF-8.
  enum Output { kBytes, kText, kTextOrNone };

  // CPython's own decoder takes a character at a time, so it gets only the unusual cases.
  nb::object to_str(Bytes text, bool strict) const {
    const Utf8Survey survey = kernels_.survey_utf8(text);
    if (survey.valid < text.size() && strict) return nb::none();
    if (survey.valid < text.size() || survey.ceiling != 0xFFFF) {
      return checked(
          PyUnicode_DecodeUTF8(reinterpret_cast<const char*>(text.data()), text.size(), "replace"));
    }
    nb::object result = checked(PyUnicode_New(survey.characters, survey.ceiling));
    kernels_.to_ucs2(text, {PyUnicode_2BYTE_DATA(result.ptr()), survey.characters});
    return result;
  }

  HeldImage image_;
  Decoder decoder_;
  const Kernels& kernels_;
};

}  // namespace

void bind_decoder(nb::module_& module) {
  nb::class_<BoundDecoder>(module, "Decoder")
      .def(nb::init<const nb::dict&, const std::string&>())
      .def("decode", &BoundDecoder::decode, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace bitmill::python
