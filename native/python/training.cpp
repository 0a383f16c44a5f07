#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "python/encoder.h"
#include "python/gil.h"
#include "python/texts.h"
#include "training/word_counter.h"

namespace bitmill::python {
namespace {

using training::Pairs;
using training::WordCounter;

void add_whole(WordCounter& counter, std::span<const Text> texts) {
  const WithoutGil released;
  std::vector<WordCounter::Part> parts;
  for (const Text& text : texts) parts.push_back({text, 0, text.size});
  counter.add(parts);
}

void add_texts(WordCounter& counter, const nb::tuple& texts) {
  add_whole(counter, texts_of(texts));
}

void add_column(WordCounter& counter, const ArrayIn<i64>& starts, const ArrayIn<u8>& data) {
  std::vector<Text> texts;
  append_column(view(starts), view(data), texts);
  add_whole(counter, texts);
}

void add_part(WordCounter& counter, nb::handle text, size_t begin, size_t end) {
  const WordCounter::Part part{text_of(text), begin, end};
  if (begin > end || end > part.text.size) throw nb::index_error();
  const WithoutGil released;
  counter.add({&part, 1});
}

Pairs finish(WordCounter& counter, const ArrayIn<u32>& sizes, size_t longest) {
  const WithoutGil released;
  Pairs pairs(view(sizes), longest);
  counter.finish(pairs, Poll(check_signals));
  return pairs;
}

std::optional<std::tuple<u32, u32, u64>> best(Pairs& pairs) {
  if (const auto found = pairs.best()) return {{found->left, found->right, found->count}};
  return std::nullopt;
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::class_<Pairs>(module, "Pairs")
      .def_prop_ro("words", &Pairs::words)
      .def("best", best)
      .def("merge_best", &Pairs::merge_best);
  nb::class_<WordCounter>(module, "WordCounter")
      .def(
          "__init__",
          [](WordCounter* self, nb::handle encoder) {
            new (self) WordCounter(encoder_of(encoder));
          },
          nb::keep_alive<1, 2>())
      .def("add_texts", add_texts)
      .def("add_column", add_column)
      .def("add_part", add_part)
      .def("finish", finish);
}

}  // namespace bitmill::python
