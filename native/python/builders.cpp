// The compiler's loops over a whole vocabulary, which are too slow in Python.
#include "python/convert.h"
#include "tokenizer/bpe/last_merges.h"
#include "tokenizer/bpe/pair_table.h"
#include "tokenizer/model/fold.h"

namespace bitmill::python {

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

  module.def("pack_fold", [](const ArrayIn<u8>& data, Numbers starts, Numbers chosen, Numbers ids) {
    return to_array(Fold::pack({view(data), view(starts)}, view(chosen), view(ids)));
  });
}

}  // namespace bitmill::python
