#include "python/gil.h"
#include "training/unigram_estimates.h"
#include "training/unigram_seeds.h"

namespace bitmill::python {
namespace {

using training::Lattice;

template <class Work>
nb::object array_made_without_gil(Work work) {
  return to_array([&] {
    const WithoutGil released;
    return work(Poll(check_signals));
  }());
}

template <class T>
std::span<const T> by_piece(const Lattice& lattice, const ArrayIn<T>& values) {
  if (values.size() != lattice.pieces.size() || lattice.longest.empty()) {
    throw nb::value_error("the lattice must be seeded, and each piece needs one value");
  }
  return view(values);
}

nb::object seed_lattice(Lattice& lattice, u32 longest, u32 all_up_to, const nb::list& reserved,
                        size_t threads) {
  training::SeedRules rules{longest, all_up_to, {}};
  for (const nb::handle text : reserved) {
    std::u32string codes(nb::len(text), 0);
    for (size_t at = 0; at < codes.size(); ++at) codes[at] = PyUnicode_ReadChar(text.ptr(), at);
    rules.reserved.insert(codes);
  }
  return array_made_without_gil(
      [&](Poll poll) { return seed_pieces(lattice, rules, threads, poll); });
}

nb::object piece_lengths(const Lattice& lattice) {
  std::vector<u32> lengths;
  for (const Lattice::Piece& piece : lattice.pieces) lengths.push_back(piece.length);
  return to_array(std::move(lengths));
}

nb::list piece_spellings(const Lattice& lattice) {
  nb::list spellings;
  for (const Lattice::Piece& piece : lattice.pieces) {
    const char* codes = reinterpret_cast<const char*>(lattice.text.data() + piece.place);
    int little_endian = -1;
    spellings.append(
        checked(PyUnicode_DecodeUTF32(codes, 4 * piece.length, nullptr, &little_endian)));
  }
  return spellings;
}

}  // namespace

void bind_unigram(nb::module_& module) {
  nb::class_<Lattice>(module, "Lattice")
      .def(nb::init<const training::WordCounts&>())
      .def("seed", seed_lattice)
      .def("lengths", piece_lengths)
      .def("spellings", piece_spellings)
      .def("keep", [](Lattice& lattice,
                      const ArrayIn<u8>& flags) { lattice.keep(by_piece(lattice, flags)); })
      .def("expected_counts",
           [](const Lattice& lattice, const ArrayIn<double>& probabilities, size_t threads) {
             return array_made_without_gil([&](Poll poll) {
               return expected_counts(lattice, by_piece(lattice, probabilities), threads, poll);
             });
           })
      .def("replacement_sizes",
           [](const Lattice& lattice, const ArrayIn<double>& scores, size_t threads) {
             return array_made_without_gil([&](Poll poll) {
               return replacement_sizes(lattice, by_piece(lattice, scores), threads, poll);
             });
           });
}

}  // namespace bitmill::python
