#include "python/encoder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "python/docstrings.h"
#include "python/fast_methods.h"
#include "python/free_threading.h"
#include "python/gil.h"
#include "python/id_lists.h"
#include "python/text_column.h"
#include "python/texts.h"
#include "tokenizer/aligner.h"

namespace bitmill::python {
namespace {

Matcher matcher_of(nb::callable matcher) {
  const auto find = [matcher](Bytes text) {
    const WithGil gil;
    return nb::cast<std::vector<std::pair<size_t, size_t>>>(
        call(matcher, nb::bytes(text.data(), text.size())));
  };
  return {find, nb::cast<bool>(matcher.attr("bytewise"))};
}

class BoundSplitter {
 public:
  BoundSplitter(const nb::dict& arrays, const std::string& instruction_set,
                const std::vector<nb::callable>& finders, size_t window_size)
      : image_(arrays),
        splitter_(*image_, Kernels::of(instruction_set), matchers_of(finders), window_size) {}

  const Image& image() const { return *image_; }
  const Splitter& splitter() const { return splitter_; }

  size_t next_seam(nb::handle object, size_t from) const {
    const Text text = text_of(object);
    return from >= text.size ? text.size : splitter_.seams().find(text, std::max<size_t>(from, 1));
  }

  nb::list split(nb::handle object, nb::handle parse) const {
    const Text text = text_of(object);
    Workbench bench;
    bench.parse_special_tokens = flag(parse, "parse_special_tokens");
    nb::list pieces;
    const auto add = [&](size_t begin, size_t end) {
      const char* bytes = reinterpret_cast<const char*>(bench.window.text.data());
      pieces.append(checked(PyUnicode_DecodeUTF8(bytes + begin, end - begin, "replace")));
    };
    splitter_.for_each_window(text, 0, text.size, bench, [&] {
      bench.window.for_each_piece(add, [&](const Settled& piece) { add(piece.begin, piece.end); });
      check_signals();
    });
    return pieces;
  }

 private:
  static std::vector<Matcher> matchers_of(const std::vector<nb::callable>& finders) {
    std::vector<Matcher> matchers;
    for (const nb::callable& find : finders) matchers.push_back(matcher_of(find));
    return matchers;
  }

  HeldImage image_;
  Splitter splitter_;
};

class BoundEncoder {
 public:
  BoundEncoder(const BoundSplitter& splitter, size_t cache_bytes, size_t task_size, bool parses,
               nb::callable default_threads)
      : image_(splitter.image()),
        encoder_(splitter.image(), splitter.splitter(), cache_bytes, task_size),
        parses_(parses),
        default_threads_(std::move(default_threads)) {}

  nb::object encode(nb::handle object, nb::handle add, nb::handle parse) const {
    const Text text = text_of(object);
    if (is_long(text)) return to_list(encode_long(text, options_of(add, parse)).view());
    const Encoder::Loan worker(encoder_);
    return to_list(encode_short(text, options_of(add, parse), *worker));
  }

  nb::object encode_array(nb::handle object, nb::handle add, nb::handle parse) const {
    const Text text = text_of(object);
    if (is_long(text)) return to_array(encode_long(text, options_of(add, parse)));
    const Encoder::Loan worker(encoder_);
    Buffer<u32> ids;
    ids.append(encode_short(text, options_of(add, parse), *worker));
    return to_array(std::move(ids));
  }

  // Holds the ids of only one part of a long text at a time.
  size_t count(nb::handle object, nb::handle add, nb::handle parse) const {
    const Text text = text_of(object);
    const EncodeOptions options = options_of(add, parse);
    const Encoder::Loan worker(encoder_);
    if (!is_long(text)) return encode_short(text, options, *worker).size();
    const WithoutGil released;
    size_t counted = 0, begin = 0;
    for (Poll poll(check_signals); begin < text.size; poll()) {
      const size_t seam =
          encoder_.splitter().seams().end_of_part(text, begin, encoder_.task_size());
      worker->ids.clear();
      encoder_.encode(text, std::exchange(begin, seam), seam, options, *worker, worker->ids);
      counted += worker->ids.size();
    }
    return counted;
  }

  // Encodes text[begin, end), whose ends are seams, without the template.
  nb::object encode_part(nb::handle object, size_t begin, size_t end, nb::handle parse) const {
    const Text text = text_of(object);
    if (begin > end || end > text.size) throw nb::index_error();
    const EncodeOptions options = options_of(Py_False, parse);
    Buffer<u32> ids;
    {
      std::optional<WithoutGil> released;
      if (end - begin >= kKeepGilBelow) released.emplace();
      const Encoder::Loan worker(encoder_);
      const Seams& seams = encoder_.splitter().seams();
      for (Poll poll(check_signals); begin < end; poll()) {
        const size_t seam = seams.end_of_part(text.slice(0, end), begin, encoder_.task_size());
        encoder_.encode(text, std::exchange(begin, seam), seam, options, *worker, ids);
      }
    }
    return to_array(std::move(ids));
  }

  nb::tuple encode_batch(const nb::tuple& objects, nb::handle add, nb::handle parse,
                         size_t threads) const {
    return as_tuple(encode_all(texts_of(objects), options_of(add, parse), threads));
  }

  nb::tuple encode_column(const TextColumn& column, size_t begin, size_t end, nb::handle add,
                          nb::handle parse, size_t threads) const {
    return as_tuple(encode_all(column.rows(begin, end), options_of(add, parse), threads));
  }

  const Image& image() const { return image_; }
  const Encoder& encoder() const { return encoder_; }

  nb::dict counters() const {
    const Counters counters = encoder_.counters();
    nb::dict named;
    for (size_t i = 0; i < Counters::kKinds; ++i) named[Counters::kNames[i]] = counters.values[i];
    return named;
  }

 private:
  EncodeOptions options_of(nb::handle add, nb::handle parse) const {
    return {flag(add, "add_special_tokens"),
            parse.is_none() ? parses_ : flag(parse, "parse_special_tokens")};
  }

  bool is_long(Text text) const { return text.size > 2 * encoder_.task_size(); }

  std::span<const u32> encode_short(Text text, EncodeOptions options, Worker& worker) const {
    std::optional<WithoutGil> released;
    if (text.size >= kKeepGilBelow) released.emplace();
    worker.ids.clear();
    encoder_.encode(text, 0, text.size, options, worker, worker.ids);
    return worker.ids.view();
  }

  Buffer<u32> encode_long(Text text, EncodeOptions options) const {
    return encode_all({&text, 1}, options, nb::cast<size_t>(call(default_threads_))).ids;
  }

  EncodedBatch encode_all(std::span<const Text> texts, EncodeOptions options,
                          size_t threads) const {
    const WithoutGil released;
    return encoder_.encode_batch(texts, options, threads, Poll(check_signals));
  }

  static nb::tuple as_tuple(EncodedBatch batch) {
    return nb::make_tuple(to_array(std::move(batch.ids)), to_array(std::move(batch.starts)));
  }

  const Image& image_;
  Encoder encoder_;
  bool parses_;
  nb::callable default_threads_;
};

// The base class of Tokenizer, which passes three calls on to an Encoder. See `fast_call`.
struct EncodeMethods {
  explicit EncodeMethods(const BoundEncoder& encoder) : encoder(encoder) {}
  const BoundEncoder& encoder;
};

const BoundEncoder& bound_encoder(const BoundEncoder& self) { return self; }
const BoundEncoder& bound_encoder(const EncodeMethods& self) { return self.encoder; }

class BoundAligner {
 public:
  explicit BoundAligner(const BoundEncoder& encoder)
      : aligner_(encoder.image().section("aligner"), encoder.encoder()) {}

  nb::tuple align(nb::handle object, nb::handle parse, bool finds_added_tokens) const {
    const Text text = text_of(object);
    const bool parses = flag(parse, "parse_special_tokens");
    Aligned aligned;
    {
      std::optional<WithoutGil> released;
      if (text.size >= kKeepGilBelow) released.emplace();
      Poll poll(check_signals);
      aligner_.align(text, parses, finds_added_tokens, aligned, poll);
    }
    return as_tuple(std::move(aligned));
  }

  nb::tuple align_batch(const nb::tuple& objects, nb::handle parse, size_t threads) const {
    const std::vector<Text> texts = texts_of(objects);
    const bool parses = flag(parse, "parse_special_tokens");
    return as_tuple([&] {
      const WithoutGil released;
      return aligner_.align_batch(texts, parses, threads, Poll(check_signals));
    }());
  }

 private:
  static nb::tuple as_tuple(Aligned aligned) {
    return nb::make_tuple(to_array(std::move(aligned.ids)), to_array(std::move(aligned.offsets)),
                          to_array(std::move(aligned.words)), to_array(std::move(aligned.ends)));
  }

  Aligner aligner_;
};

// Interned on import. A static within a function could deadlock without a GIL: a thread that waits
// for it holds up the garbage collector, for which the thread that makes it may be waiting.
std::array<PyObject*, 3> option_names;

// `encode` and `encode_array` are called by the million on short texts, where a wrapper in Python,
// or even nanobind's handling of keywords, would take a tenth of the time. So Tokenizer inherits
// them.
template <class Self, auto Method>
PyObject* fast_call(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                    PyObject* keywords) {
  return translating([&]() -> nb::object {
    if (count > 1) nb::raise_type_error("expected one text; pass options by keyword");
    PyObject* values[]{count ? arguments[0] : nullptr, Py_True, Py_None};
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
      PyObject* const name = PyTuple_GET_ITEM(keywords, i);
      auto known = std::find(option_names.begin() + count, option_names.end(), name);
      if (known == option_names.end()) {
        known = std::find_if(option_names.begin() + count, known,
                             [&](PyObject* other) { return PyUnicode_Compare(name, other) == 0; });
      }
      if (known == option_names.end()) {
        return checked(PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R", name));
      }
      values[known - option_names.begin()] = arguments[count + i];
    }
    if (!values[0]) nb::raise_type_error("the argument 'text' is missing");
    if (!nb::inst_ready(self)) nb::raise_type_error("make a Tokenizer with bitmill.load");
    return (bound_encoder(*nb::inst_ptr<Self>(self)).*Method)(values[0], values[1], values[2]);
  });
}

template <class Self>
PyMethodDef fast_methods[]{
    fast_method("encode", fast_call<Self, &BoundEncoder::encode>, kEncodeDoc),
    fast_method("encode_array", fast_call<Self, &BoundEncoder::encode_array>, kEncodeArrayDoc),
    {},
};
template <class Self>
const PyType_Slot kFastSlots[]{{Py_tp_methods, fast_methods<Self>}, {}};

nb::list to_lists(const ArrayIn<u32>& ids, const ArrayIn<i64>& starts) {
  // Pause the garbage collector, which would walk all the rows repeatedly though none is garbage.
  // Without a GIL, other threads would see the pause.
  const struct Pause {
    int was_on = !kFreeThreaded && PyGC_Disable();
    ~Pause() {
      if (was_on) PyGC_Enable();
    }
  } pause;
  nb::list rows;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    const size_t begin = starts(i), end = starts(i + 1);
    if (begin > end || end > ids.size()) throw InputError("the batch's starts do not fit its ids");
    rows.append(to_list(view(ids).subspan(begin, end - begin)));
  }
  return rows;
}

}  // namespace

const Encoder& encoder_of(nb::handle encoder) {
  return nb::cast<const BoundEncoder&>(encoder).encoder();
}

void bind_encoder(nb::module_& module) {
  option_names = {PyUnicode_InternFromString("text"),
                  PyUnicode_InternFromString("add_special_tokens"),
                  PyUnicode_InternFromString("parse_special_tokens")};
  module.def("to_lists", to_lists);
  const auto any = nb::arg().none();  // the wrong type then gets our message, not nanobind's
  nb::class_<BoundSplitter>(module, "Splitter")
      .def(
          nb::init<const nb::dict&, const std::string&, const std::vector<nb::callable>&, size_t>())
      .def("next_seam", &BoundSplitter::next_seam, any, nb::arg())
      .def("split", &BoundSplitter::split, any, any);
  nb::class_<TextColumn>(module, "TextColumn")
      .def(nb::init<const nb::capsule&>())
      .def("__len__", &TextColumn::size)
      .def("end_of_run", &TextColumn::end_of_run)
      .def_ro("first_null", &TextColumn::first_null);
  nb::class_<BoundEncoder>(module, "Encoder", nb::type_slots(kFastSlots<BoundEncoder>))
      .def(nb::init<const BoundSplitter&, size_t, size_t, bool, nb::callable>(),
           nb::keep_alive<1, 2>())
      .def("encode_batch", &BoundEncoder::encode_batch, nb::arg(), any, any, nb::arg())
      .def("encode_column", &BoundEncoder::encode_column, nb::arg(), nb::arg(), nb::arg(), any, any,
           nb::arg())
      .def("encode_part", &BoundEncoder::encode_part, any, nb::arg(), nb::arg(), any)
      .def("counters", &BoundEncoder::counters);
  nb::class_<EncodeMethods>(module, "EncodeMethods", nb::type_slots(kFastSlots<EncodeMethods>))
      .def(nb::init<const BoundEncoder&>(), nb::keep_alive<1, 2>())
      .def(
          "_count",
          [](const EncodeMethods& self, nb::handle text, nb::handle add, nb::handle parse) {
            return self.encoder.count(text, add, parse);
          },
          any, any, any);
  nb::class_<BoundAligner>(module, "Aligner")
      .def(nb::init<const BoundEncoder&>(), nb::keep_alive<1, 2>())
      .def("align", &BoundAligner::align, any, any, nb::arg())
      .def("align_batch", &BoundAligner::align_batch, nb::arg(), any, nb::arg());
}

}  // namespace bitmill::python
