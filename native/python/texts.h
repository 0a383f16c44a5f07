#pragma once

#include <optional>
#include <string>

#include "python/convert.h"
#include "tokenizer/text/text.h"

namespace bitmill::python {

// Below this many units, encoding is over sooner than another thread could make use of the GIL.
inline constexpr size_t kKeepGilBelow = 4096;

// Views a str or bytes in place. `index` is its place in a batch.
inline Text text_of(nb::handle object, std::optional<size_t> index = {}) {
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

// Views each text in place. It takes a tuple, because another thread could remove a list's items.
inline std::vector<Text> texts_of(const nb::tuple& objects) {
  std::vector<Text> texts;
  texts.reserve(objects.size());
  for (const nb::handle object : objects) texts.push_back(text_of(object, texts.size()));
  return texts;
}

// The texts of an Arrow string array.
inline void append_column(std::span<const i64> offsets, Bytes data, std::vector<Text>& texts) {
  const Text all{data.data(), data.size(), Text::Form::kUtf8};
  for (size_t i = 0; i + 1 < offsets.size(); ++i) {
    const size_t begin = offsets[i], end = offsets[i + 1];
    if (begin > end || end > all.size) throw InputError("the Arrow array's offsets are damaged");
    texts.push_back(all.slice(begin, end));
  }
}

}  // namespace bitmill::python
