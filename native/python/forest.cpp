#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <cmath>

#include "forest/chains.h"
#include "forest/scorer.h"
#include "python/convert.h"
#include "python/gil.h"
#include "python/label_hashes.h"

namespace bitmill::python {
namespace {

using namespace forest;
using namespace nb::literals;

template <class T>
using ArrayOut = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// `places` gives each feature's column in `matrix`. Numbers past the last column index `shared`.
std::vector<Column> columns_of(const HeldBuffer& matrix, const std::optional<ArrayIn<u32>>& places,
                               const std::optional<ArrayIn<double>>& shared) {
  const bool is_double = matrix.itemsize == sizeof(double);
  if (matrix.ndim != 2 || (!is_double && matrix.itemsize != sizeof(float)))
    throw nb::type_error("expected a matrix of float32 or float64");
  const size_t width = matrix.shape[1];
  std::vector<Column> columns(places ? places->size() : width);
  for (size_t feature = 0; feature < columns.size(); ++feature) {
    const size_t place = places ? (*places)(feature) : feature;
    if (place < width) {
      const std::ptrdiff_t offset = static_cast<std::ptrdiff_t>(place) * matrix.strides[1];
      columns[feature] = {static_cast<const u8*>(matrix.buf) + offset, matrix.strides[0],
                          is_double};
    } else if (shared && place - width < shared->size()) {
      columns[feature] = {reinterpret_cast<const u8*>(shared->data() + (place - width)), 0, true};
    } else {
      throw nb::index_error("a feature's column index is out of range");
    }
  }
  return columns;
}

template <class Sum>
class HeldScorer {
 public:
  HeldScorer(const nb::dict& arrays, const std::string& instruction_set, u8 way)
      : image_(arrays), scorer_(*image_, instruction_set), way_(static_cast<Way>(way)) {}

  void score(nb::handle scores, nb::handle values, const std::optional<ArrayIn<u32>>& places,
             const std::optional<ArrayIn<double>>& shared,
             const std::optional<ArrayIn<u64>>& group_ends, size_t tree_count, bool raw,
             size_t threads) const {
    const HeldBuffer matrix(values, PyBUF_STRIDES), sums(scores, PyBUF_WRITABLE);
    Rows rows{columns_of(matrix, places, shared), static_cast<size_t>(matrix.shape[0]), {}};
    const u64 count = rows.count;
    rows.group_ends = group_ends ? view(*group_ends) : std::span(&count, 1);
    if (static_cast<size_t>(sums.len) != count * scorer_.output_count() * sizeof(Sum))
      throw nb::value_error("the scores do not fit the rows");
    const WithoutGil released;
    scorer_.score({rows, tree_count, way_, static_cast<Sum*>(sums.buf), raw}, threads,
                  Poll(check_signals));
  }

  void find_leaves(ArrayOut<u32> reached, ArrayIn<u32> numbers, nb::handle values,
                   const std::optional<ArrayIn<u32>>& places,
                   const std::optional<ArrayIn<double>>& shared, size_t tree_count,
                   size_t threads) const {
    const HeldBuffer matrix(values, PyBUF_STRIDES);
    const u64 count = matrix.shape[0];
    const Rows rows{columns_of(matrix, places, shared), count, {&count, 1}};
    check_table(numbers.size() == scorer_.ensemble().trees.leaf_count, "leaf_count");
    if (reached.size() != count * tree_count)
      throw nb::value_error("the leaves do not fit the rows");
    const WithoutGil released;
    scorer_.score({rows, tree_count, way_, nullptr, true, {numbers.data(), reached.data()}},
                  threads, Poll(check_signals));
  }

  static void bind(nb::module_& module, const char* name) {
    nb::class_<HeldScorer>(module, name)
        .def(nb::init<const nb::dict&, const std::string&, u8>())
        .def("score", &HeldScorer::score, "scores"_a, "matrix"_a, "places"_a.none(),
             "shared"_a.none(), "group_ends"_a.none(), "tree_count"_a, "raw"_a, "threads"_a)
        .def("find_leaves", &HeldScorer::find_leaves, "reached"_a.noconvert(), "numbers"_a,
             "matrix"_a, "places"_a.none(), "shared"_a.none(), "tree_count"_a, "threads"_a)
        .def_prop_ro("form", [](const HeldScorer& self) { return self.scorer_.ensemble().form(); })
        .def("rows_scored", [](const HeldScorer& self, u8 way) {
          return way < kWayCount ? self.scorer_.rows_scored(Way{way}) : 0;
        });
  }

 private:
  HeldImage image_;
  Scorer<Sum> scorer_;
  Way way_;
};

// Only the compiler calls these, with arrays of its own making.
class HeldSets {
 public:
  HeldSets(ArrayIn<u32> starts, ArrayIn<u32> codes, size_t code_count)
      : starts_(starts), codes_(codes), sets_{view(starts_), view(codes_), code_count} {}

  nb::tuple chains(size_t attempts) const {
    Chains found = find_chains(sets_, attempts);
    return nb::make_tuple(to_array(std::move(found.chains)), to_array(std::move(found.ranks)));
  }

  nb::object count_exceptions(ArrayIn<u32> sets, ArrayIn<u32> slots) const {
    std::vector<u32> counts(sets_.code_count);
    for_each_member(sets_, {view(sets), view(slots)},
                    [&](u32 code, u32, bool is_new) { counts[code] += is_new; });
    return to_array(std::move(counts));
  }

  // A code's rank is the number of sets in the chain that lack it. So it starts at the default, the
  // chain's length, and each set that contains the code subtracts one.
  template <class Slot>
  void write_exceptions(ArrayIn<u32> sets, ArrayIn<u32> slots, ArrayIn<u32> units,
                        ArrayIn<u32> defaults, ArrayIn<u32> starts, ArrayOut<Slot> to_slots,
                        ArrayOut<u32> to_words) const {
    std::vector<u32> ends(starts.data(), starts.data() + starts.size());
    for_each_member(sets_, {view(sets), view(slots)}, [&](u32 code, u32 index, bool is_new) {
      if (is_new) {
        to_slots(ends[code]) = static_cast<Slot>(slots(index));
        to_words(ends[code]++) = defaults(slots(index));
      }
      to_words(ends[code] - 1) -= units(index);
    });
  }

 private:
  ArrayIn<u32> starts_, codes_;
  Sets sets_;
};

}  // namespace

void bind_forest(nb::module_& module) {
  bind_label_hashes(module);
  HeldScorer<float>::bind(module, "FloatScorer");
  HeldScorer<double>::bind(module, "DoubleScorer");
  nb::class_<HeldSets>(module, "CategorySets")
      .def(nb::init<ArrayIn<u32>, ArrayIn<u32>, size_t>())
      .def("chains", &HeldSets::chains)
      .def("count_exceptions", &HeldSets::count_exceptions)
      .def("write_exceptions", &HeldSets::write_exceptions<u16>)
      .def("write_exceptions", &HeldSets::write_exceptions<u32>);
  module.def("logf", [](float value) { return std::log(value); });
  module.def("log1pf", [](float value) { return std::log1p(value); });
  module.def("expm1f", [](float value) { return std::expm1(value); });
}

}  // namespace bitmill::python
