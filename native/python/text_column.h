#pragma once

#include <optional>

#include "python/arrow.h"
#include "tokenizer/text/text.h"

namespace bitmill::python {

// Views of the texts of an Arrow column, which it keeps alive. A null is an empty text.
class TextColumn {
 public:
  explicit TextColumn(const nb::capsule& stream) : column_(stream) {
    size_t count = 0;
    for (const ArrowArray& chunk : column_.chunks) count += chunk.length;
    texts_.reserve(count);
    for (const ArrowArray& chunk : column_.chunks) {
      const ArrowValues rows(column_.schema, chunk);
      const ArrowValues values = rows.is_coded() ? rows.dictionary() : rows;
      if (!values.holds_bytes()) throw nb::type_error("a column must hold strings or bytes");
      for (size_t row = 0; row < rows.size(); ++row) {
        const size_t at = rows.is_coded() && !rows.is_null(row) ? rows.code(row) : row;
        const bool is_null = rows.is_null(row) || values.is_null(at);
        if (is_null && !first_null) first_null = texts_.size();
        const Bytes text = is_null ? Bytes() : values.bytes(at);
        texts_.push_back({text.empty() ? static_cast<const void*>("") : text.data(), text.size(),
                          Text::Form::kUtf8});
      }
    }
  }

  size_t size() const { return texts_.size(); }

  std::span<const Text> rows(size_t begin, size_t end) const {
    if (begin > end || end > size()) throw nb::index_error();
    return std::span(texts_).subspan(begin, end - begin);
  }

  // The first row at which the texts from `begin` on, each with an overhead, have reached `bytes`.
  size_t end_of_run(size_t begin, size_t bytes, size_t overhead) const {
    for (size_t sum = 0; begin < size() && sum < bytes; ++begin)
      sum += texts_[begin].size + overhead;
    return begin;
  }

  std::optional<size_t> first_null;

 private:
  ArrowChunks column_;
  std::vector<Text> texts_;
};

}  // namespace bitmill::python
