#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "python/encoder.h"
#include "python/gil.h"
#include "python/texts.h"
#include "training/spelling.h"
#include "training/word_counter.h"

namespace bitmill::python {
namespace {

using training::Pairs;
using training::WordCounter;
using training::WordCounts;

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

nb::tuple characters_of(const WordCounts& words) {
  auto [counts, places] = training::count_characters(words);
  return nb::make_tuple(to_array(std::move(counts)), to_array(std::move(places)));
}

nb::list pack_words(const WordCounts& words, size_t parts) {
  nb::list packed;
  for (const auto& part : words.pack(parts)) packed.append(nb::bytes(part.data(), part.size()));
  return packed;
}

void add_packed_words(WordCounts& words, const nb::bytes& packed) {
  words.add_packed({static_cast<const u8*>(packed.data()), packed.size()});
}

void add_encoded(Pairs& pairs, WordCounts& words, nb::handle encoder) {
  const Encoder& speller = encoder_of(encoder);
  const WithoutGil released;
  training::spell_words(std::exchange(words, WordCounts()), speller, pairs, Poll(check_signals));
}

void add_characters(Pairs& pairs, WordCounts& words, const ArrayIn<u32>& ids) {
  const WithoutGil released;
  training::spell_characters(std::exchange(words, WordCounts()), view(ids), pairs,
                             Poll(check_signals));
}

std::optional<std::tuple<u32, u32, u64>> best(Pairs& pairs) {
  if (const auto found = pairs.best()) return {{found->left, found->right, found->count}};
  return std::nullopt;
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::class_<Pairs>(module, "Pairs")
      .def("__init__",
           [](Pairs* self, const ArrayIn<u32>& sizes, size_t longest, size_t merges,
              size_t threads) { new (self) Pairs(view(sizes), longest, merges, threads); })
      .def("add_encoded", add_encoded)
      .def("add_characters", add_characters)
      .def("best", best)
      .def("merge_best", &Pairs::merge_best)
      .def("skip_best", &Pairs::skip_best);
  nb::class_<WordCounts>(module, "WordCounts")
      .def(nb::init<>())
      .def("__len__", &WordCounts::size)
      .def("occurrences", &WordCounts::occurrences)
      .def("characters", characters_of)
      .def("absorb", &WordCounts::absorb)
      .def("keep_most_frequent", &WordCounts::keep_most_frequent)
      .def("pack", pack_words)
      .def("add_packed", add_packed_words);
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
      .def("take_if_over", &WordCounter::take_if_over)
      .def("finish", &WordCounter::finish);
}

}  // namespace bitmill::python
