#include "tokenizer/encoder.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "python/gil.h"
#include "python/id_lists.h"

namespace bitmill::python {
namespace {

// Below this many units, encoding is over sooner than another thread could make use of the GIL.
constexpr size_t kKeepGilBelow = 4096;

// Views a str or bytes in place. `index` is its place in a batch.
Text text_of(nb::handle object, std::optional<size_t> index = {}) {
  PyObject* const text = object.ptr();
  if (PyUnicode_Check(text)) {
#if PY_VERSION_HEX < 0x030C0000
    if (PyUnicode_READY(text) < 0) nb::raise_python_error();
#endif
    const Text::Form form = PyUnicode_IS_ASCII(text)    ? Text::Form::kAscii
                            : PyUnicode_KIND(text) == 1 ? Text::Form::kLatin1
                            : PyUnicode_KIND(text) == 2 ? Text::Form::kUcs2
                                                        : Text::Form::kUcs4;
    return {PyUnicode_DATA(text), static_cast<size_t>(PyUnicode_GET_LENGTH(text)), form};
  }
  if (PyBytes_Check(text)) {
    return {PyBytes_AS_STRING(text), static_cast<size_t>(PyBytes_GET_SIZE(text)),
            Text::Form::kUtf8};
  }
  const std::string name = index ? "text " + std::to_string(*index) : "a text";
  nb::raise_type_error("%s must be str or bytes, not %s", name.c_str(), Py_TYPE(text)->tp_name);
}

EncodeOptions options_of(nb::handle add, nb::handle parse) {
  return {flag(add, "add_special_tokens"), flag(parse, "parse_special_tokens")};
}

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
  // The offsets and data of an Arrow string array.
  using Column = std::pair<ArrayIn<i64>, ArrayIn<u8>>;

  BoundEncoder(const BoundSplitter& splitter, size_t vocab_size, size_t cache_bytes,
               size_t task_size, nb::callable default_threads)
      : encoder_(splitter.image(), splitter.splitter(), cache_bytes, task_size),
        vocab_size_(vocab_size),
        default_threads_(std::move(default_threads)) {}

  nb::object encode(nb::handle object, nb::handle add, nb::handle parse) const {
    const Text text = text_of(object);
    share_ints(vocab_size_);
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

  // A tuple, because no other thread can take a text out of one.
  nb::tuple encode_batch(const nb::tuple& objects, nb::handle add, nb::handle parse,
                         size_t threads) const {
    std::vector<Text> texts;
    texts.reserve(objects.size());
    for (const nb::handle object : objects) texts.push_back(text_of(object, texts.size()));
    return as_tuple(encode_all(texts, options_of(add, parse), threads));
  }

  nb::tuple encode_columns(const std::vector<Column>& columns, nb::handle add, nb::handle parse,
                           size_t threads) const {
    std::vector<Text> texts;
    for (const auto& [offsets, data] : columns) {
      const Text all{data.data(), data.size(), Text::Form::kUtf8};
      for (size_t i = 0; i + 1 < offsets.size(); ++i) {
        const size_t begin = offsets(i), end = offsets(i + 1);
        if (begin > end || end > all.size)
          throw InputError("the Arrow array's offsets are damaged");
        texts.push_back(all.slice(begin, end));
      }
    }
    return as_tuple(encode_all(texts, options_of(add, parse), threads));
  }

  nb::dict counters() const {
    const Counters counters = encoder_.counters();
    nb::dict named;
    for (size_t i = 0; i < Counters::kKinds; ++i) named[Counters::kNames[i]] = counters.values[i];
    return named;
  }

 private:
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

  Encoder encoder_;
  size_t vocab_size_;
  nb::callable default_threads_;
};

nb::list to_lists(const ArrayIn<u32>& ids, const ArrayIn<i64>& starts) {
  if (ids.size()) share_ints(size_t{std::ranges::max(view(ids))} + 1);
  nb::list rows;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    const size_t begin = starts(i), end = starts(i + 1);
    if (begin > end || end > ids.size()) throw InputError("the batch's starts do not fit its ids");
    rows.append(to_list(view(ids).subspan(begin, end - begin)));
  }
  return rows;
}

}  // namespace

void bind_encoder(nb::module_& module) {
  module.def("to_lists", to_lists);
  const auto any = nb::arg().none();  // the wrong type then gets our message, not nanobind's
  nb::class_<BoundSplitter>(module, "Splitter")
      .def(
          nb::init<const nb::dict&, const std::string&, const std::vector<nb::callable>&, size_t>())
      .def("split", &BoundSplitter::split, any, any);
  nb::class_<BoundEncoder>(module, "Encoder")
      .def(nb::init<const BoundSplitter&, size_t, size_t, size_t, nb::callable>(),
           nb::keep_alive<1, 2>())
      .def("encode", &BoundEncoder::encode, any, any, any)
      .def("encode_array", &BoundEncoder::encode_array, any, any, any)
      .def("encode_batch", &BoundEncoder::encode_batch, nb::arg(), any, any, nb::arg())
      .def("encode_columns", &BoundEncoder::encode_columns, nb::arg(), any, any, nb::arg())
      .def("counters", &BoundEncoder::counters);
}

}  // namespace bitmill::python
