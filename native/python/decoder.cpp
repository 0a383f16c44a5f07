#include "tokenizer/decoder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/convert.h"
#include "python/docstrings.h"
#include "python/fast_methods.h"
#include "python/free_threading.h"
#include "tokenizer/kernels.h"
#include "tokenizer/text/text_stream.h"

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

// The strs of the first ids that streams have met. They lie in their order of arrival, so that the
// frequent ones share cache lines. The GIL guards them. Without one none are kept, since threads
// make a str sooner than they can count references to a shared one.
class KeptTexts {
 public:
  PyObject* find(i64 id) const {
    const size_t place = static_cast<u64>(id) < places_.size() ? places_[id] : 0;
    return place ? texts_[place - 1].ptr() : nullptr;
  }

  void keep(size_t id, const nb::object& text) {
    if (kFreeThreaded || texts_.size() == std::numeric_limits<u16>::max()) return;
    if (id >= places_.size()) places_.resize(std::bit_ceil(id + 1));
    texts_.push_back(text);
    places_[id] = texts_.size();
  }

 private:
  std::vector<u16> places_;  // by id: the index in `texts_` plus one, or 0
  std::vector<nb::object> texts_;
};

class BoundDecoder {
 public:
  BoundDecoder(const nb::dict& arrays, const std::string& instruction_set)
      : image_(arrays),
        decoder_((*image_).section("decoder")),
        kernels_(Kernels::of(instruction_set)) {}

  const Decoder& decoder() const { return decoder_; }
  KeptTexts& kept_texts() const { return kept_texts_; }

  // `ids` is a list, or an array of int64. `start` is null in the middle of a text.
  void append(nb::handle ids, DecodeOptions options, Buffer<u8>& to, Decoder::Start* start) const {
    to.room(4 * nb::len(ids));
    const auto append_some = [&](std::span<const i64> some, size_t first) {
      const size_t taken =
          start ? decoder_.decode(some, options, to, *start) : decoder_.decode(some, options, to);
      if (taken == some.size()) return;
      const std::string id =
          nb::cast<std::string>(checked(PyObject_Str(ids[nb::int_(first + taken)].ptr())));
      throw InputError("id " + id + ", at position " + std::to_string(first + taken) +
                       ", is not in the vocabulary; decode with the tokenizer that made it, or "
                       "skip unknown ids");
    };
    i64 some[512];
    if (!PyList_Check(ids.ptr())) {
      const auto array = nb::cast<ArrayIn<i64>>(ids);
      if (!kFreeThreaded) return append_some(view(array), 0);
      // From a copy, since another thread could change an id between its check and its use.
      for (size_t first = 0; first < array.size(); first += std::size(some)) {
        const size_t count = std::min(std::size(some), array.size() - first);
        std::copy_n(array.data() + first, count, some);
        append_some({some, count}, first);
      }
      return;
    }

    constexpr size_t kAhead = 64;
    const nb::ft_object_guard guard(ids);
    // The size is read anew each time, since an item's __index__ could change the list.
    const auto size = [&] { return static_cast<size_t>(PyList_GET_SIZE(ids.ptr())); };
    for (size_t first = 0, count; first < size(); first += count) {
      for (count = 0; count < std::size(some) && first + count < size(); ++count) {
        prefetch_int(PyList_GET_ITEM(ids.ptr(), std::min(first + count + kAhead, size() - 1)));
        some[count] = id_of(PyList_GET_ITEM(ids.ptr(), first + count));
        decoder_.prefetch_spelling(some[count]);
      }
      append_some({some, count}, first);
    }
  }

  nb::object decode(nb::handle ids, nb::handle skip_special, bool skip_unknown, int output) const {
    const DecodeOptions options{flag(skip_special, "skip_special_tokens"), skip_unknown};
    Buffer<u8> bytes;
    Decoder::Start start;
    append(ids, options, bytes, output == kTextOrNone ? &start : nullptr);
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
  mutable KeptTexts kept_texts_;
};

// The base class of DecodeStream. Its `push` serves an int or a list whose bytes are in the table,
// and passes anything else to the subclass's `_push`, which builds on the other methods. Each locks
// the stream where there is no GIL, so two threads that share one get mixed text, but no crash.
class StreamMethods {
 public:
  StreamMethods(const BoundDecoder& decoder, nb::handle skip_special, bool skip_unknown,
                const std::vector<nb::bytes>& stops)
      : decoder_(decoder), options_{flag(skip_special, "skip_special_tokens"), skip_unknown} {
    for (const nb::bytes& stop : stops) text_.add_stop(bytes_of(stop));
  }

  static PyObject* push(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                        PyObject* keywords) {
    return translating([&] {
      if (!nb::inst_ready(self)) nb::raise_type_error("make a stream with decode_stream");
      StreamMethods& stream = *nb::inst_ptr<StreamMethods>(self);
      if (const nb::ft_object_guard guard(self); count == 1 && !keywords && !stream.runs_rules) {
        if (nb::object text = stream.try_table(arguments[0]); text.is_valid()) return text;
      }
      const nb::object general = nb::handle(self).attr("_push");
      return checked(PyObject_Vectorcall(general.ptr(), arguments, count, keywords));
    });
  }

  nb::object from_table(nb::handle ids) {
    return read(ids) ? nb::object(to_bytes(bytes_.view())) : nb::none();
  }
  nb::object release(const nb::bytes& bytes) { return str_of(text_.push(bytes_of(bytes))); }
  void skip(const nb::bytes& bytes) { text_.skip(bytes_of(bytes)); }
  nb::object release_all() { return str_of(text_.flush()); }
  nb::bytes held() const {
    return nb::bytes(to_bytes(text_.held()) + to_bytes(text_.unfinished()));
  }
  std::optional<size_t> stopped() const { return text_.stopped(); }
  bool is_flushed() const { return text_.is_flushed(); }

  bool is_at_start = true;
  bool runs_rules = false;

 private:
  static Bytes bytes_of(const nb::bytes& bytes) {
    return {static_cast<const u8*>(bytes.data()), bytes.size()};
  }
  static nb::bytes to_bytes(Bytes bytes) { return nb::bytes(bytes.data(), bytes.size()); }
  static nb::object str_of(Bytes text) {
    return checked(
        PyUnicode_DecodeUTF8(reinterpret_cast<const char*>(text.data()), text.size(), nullptr));
  }

  // Returns a null object if `_push` must take the ids.
  nb::object try_table(PyObject* ids) {
    if (PyLong_CheckExact(ids)) {
      if (!is_at_start) return push_one(id_of(ids));
      return try_table(checked(Py_BuildValue("[O]", ids)).ptr());
    }
    return PyList_CheckExact(ids) && read(ids) ? str_of(text_.push(bytes_.view())) : nb::object();
  }

  // Making a str takes longer than all the rest, so that of a token of whole characters is kept.
  nb::object push_one(i64 id) {
    const bool is_transparent = text_.is_transparent();
    if (PyObject* kept = decoder_.kept_texts().find(id); kept && is_transparent)
      return nb::borrow(kept);
    bytes_.clear();
    if (!decoder_.decoder().decode({&id, 1}, options_, bytes_)) return {};
    const Bytes released = text_.push(bytes_.view());
    nb::object text = str_of(released);
    if (is_transparent && decoder_.decoder().is_ordinary(id) && same_bytes(released, bytes_.view()))
      decoder_.kept_texts().keep(id, text);
    return text;
  }

  // Decodes into `bytes_`. Returns false, and changes nothing, if the table lacks the text's start.
  bool read(nb::handle ids) {
    Buffer<u8> bytes;  // an id's __index__ could use this stream
    Decoder::Start start;
    decoder_.append(ids, options_, bytes, is_at_start ? &start : nullptr);
    if (!start.is_in_table()) return false;
    is_at_start &= !start.is_over();
    bytes_.clear();
    bytes_.append(bytes.view().subspan(start.dropped()));
    return true;
  }

  const BoundDecoder& decoder_;
  DecodeOptions options_;
  Buffer<u8> bytes_;
  TextStream text_;
};

PyMethodDef stream_methods[]{fast_method("push", StreamMethods::push, kPushDoc), {}};
const PyType_Slot kStreamSlots[]{{Py_tp_methods, stream_methods}, {}};

}  // namespace

void bind_decoder(nb::module_& module) {
  nb::class_<BoundDecoder>(module, "Decoder")
      .def(nb::init<const nb::dict&, const std::string&>())
      .def("decode", &BoundDecoder::decode, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  nb::class_<StreamMethods>(module, "StreamMethods", nb::type_slots(kStreamSlots))
      .def(nb::init<const BoundDecoder&, nb::handle, bool, const std::vector<nb::bytes>&>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::keep_alive<1, 2>())
      .def("_from_table", &StreamMethods::from_table, nb::lock_self())
      .def("_release", &StreamMethods::release, nb::lock_self())
      .def("_skip", &StreamMethods::skip, nb::lock_self())
      .def("_release_all", &StreamMethods::release_all, nb::lock_self())
      .def_prop_ro("_held", &StreamMethods::held, nb::lock_self())
      .def_prop_ro("_stop_index", &StreamMethods::stopped, nb::lock_self())
      .def_prop_ro("_is_flushed", &StreamMethods::is_flushed, nb::lock_self())
      .def_rw("_is_at_start", &StreamMethods::is_at_start, nb::lock_self())
      .def_rw("_runs_rules", &StreamMethods::runs_rules, nb::lock_self());
}

}  // namespace bitmill::python
