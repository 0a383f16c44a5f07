// The compiler's loops over a whole vocabulary, which are too slow in Python.
#include "python/convert.h"
#include "tokenizer/bpe/halves.h"
#include "tokenizer/bpe/last_merges.h"
#include "tokenizer/bpe/pair_table.h"
#include "tokenizer/model/fold.h"
#include "tokenizer/trie/trie.h"

namespace bitmill::python {
namespace {

nb::tuple as_tuple(Fold::Packed seeds) {
  return nb::make_tuple(to_array(std::move(seeds.records)), to_array(std::move(seeds.hashes)));
}

}  // namespace

void bind_builders(nb::module_& module) {
  using Numbers = const ArrayIn<u32>&;

  module.def("find_last_merges", [](const ArrayIn<u8>& data, Numbers starts, Numbers results,
                                    Numbers lefts, Numbers rights) {
    LastMerges found =
        find_last_merges({view(data), view(starts)}, {view(results), view(lefts), view(rights)});
    return nb::make_tuple(to_array(std::move(found.indices)), to_array(std::move(found.lefts)),
                          to_array(std::move(found.rights)));
  });

  module.def("build_pair_table", [](Numbers lefts, Numbers rights, Numbers merged) {
    PairTable::Tables tables = PairTable::build(view(lefts), view(rights), view(merged));
    return nb::make_tuple(to_array(std::move(tables.pilots)), to_array(std::move(tables.slots)));
  });

  module.def(
      "find_halves",
      [](const ArrayIn<u8>& data, Numbers starts, Numbers chosen, size_t most) -> nb::object {
        std::optional<Halves> found = find_halves({view(data), view(starts)}, view(chosen), most);
        if (!found) return nb::none();
        return nb::make_tuple(to_array(std::move(found->lefts)), to_array(std::move(found->rights)),
                              to_array(std::move(found->wholes)));
      });

  module.def("build_trie",
             [](const ArrayIn<u8>& data, Numbers starts, Numbers chosen, Numbers values,
                size_t max_rows) -> nb::object {
               auto columns =
                   Trie::build({view(data), view(starts)}, view(chosen), view(values), max_rows);
               if (!columns) return nb::none();
               return nb::make_tuple(to_array(std::move(columns->labels)),
                                     to_array(std::move(columns->bases)),
                                     to_array(std::move(columns->values)));
             });

  module.def("encode_fold", [](const ArrayIn<u8>& data, Numbers starts, Numbers chosen,
                               const nb::dict& arrays) {
    const HeldImage image(arrays);
    const ModelPointer model = make_model((*image).section("model"), Kernels::of("portable"));
    return as_tuple(Fold::pack({view(data), view(starts)}, view(chosen), *model));
  });

  module.def("pack_fold", [](const ArrayIn<u8>& data, Numbers starts, Numbers chosen, Numbers ids) {
    return as_tuple(Fold::pack({view(data), view(starts)}, view(chosen), view(ids)));
  });
}

}  // namespace bitmill::python
