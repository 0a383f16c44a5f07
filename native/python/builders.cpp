// The compiler's loops over a whole vocabulary, which are too slow in Python.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "python/convert.h"
#include "tokenizer/bpe/halves.h"
#include "tokenizer/bpe/last_merges.h"
#include "tokenizer/bpe/pair_table.h"
#include "tokenizer/entries/joints.h"
#include "tokenizer/entries/json_lists.h"
#include "tokenizer/entries/texts.h"
#include "tokenizer/model/entry_index.h"
#include "tokenizer/model/fold.h"
#include "tokenizer/trie/trie.h"

namespace bitmill::python {
namespace {

nb::tuple as_tuple(Fold::Packed seeds) {
  return nb::make_tuple(to_array(std::move(seeds.records)), to_array(std::move(seeds.hashes)));
}

nb::tuple as_tuple(PackedTexts texts) {
  texts.data.shrink_to_fit();
  return nb::make_tuple(to_array(std::move(texts.data)), to_array(std::move(texts.starts)));
}

template <class Number>
nb::tuple as_tuple(NumberedTexts<Number> read) {
  return nb::make_tuple(as_tuple(std::move(read.texts)), to_array(std::move(read.numbers)));
}

template <auto read_list>
nb::object read_json(const ArrayIn<u8>& json, size_t most) {
  auto read = json.size() >> 32 ? std::nullopt : read_list(view(json), most);
  if (!read) return nb::none();
  return as_tuple(std::move(*read));
}

// Returns the strings' UTF-8, concatenated, and the offset at which each starts.
nb::tuple pack_texts(const nb::list& texts) {
  PackedTexts packed(0);
  for (const nb::handle text : texts) {
    Py_ssize_t size;
    const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
    if (!bytes) nb::raise_python_error();
    packed.data.append({reinterpret_cast<const u8*>(bytes), static_cast<size_t>(size)});
    if (packed.data.size() >> 32) throw LimitError("the tokens' total size exceeds 4 GiB");
    packed.end_entry();
  }
  return as_tuple(std::move(packed));
}

nb::list unpack_texts(const ArrayIn<u8>& data, const ArrayIn<u32>& starts) {
  const Entries entries = Entries::checked(view(data), view(starts));
  nb::list texts;
  for (size_t i = 0; i < entries.size(); ++i) {
    const char* const bytes = reinterpret_cast<const char*>(entries[i].data());
    texts.append(checked(PyUnicode_DecodeUTF8(bytes, entries[i].size(), "replace")));
  }
  return texts;
}

// For each list of keys, returns the index of the entry that equals each key, or kAbsent.
nb::list find_entries(const ArrayIn<u8>& data, const ArrayIn<u32>& starts,
                      const std::vector<std::pair<ArrayIn<u8>, ArrayIn<u32>>>& lists) {
  const Entries entries{view(data), view(starts)};
  std::vector<u32> all(entries.size());
  std::iota(all.begin(), all.end(), 0);
  const EntryIndex index(entries, all);
  nb::list results;
  for (const auto& [key_data, key_starts] : lists) {
    results.append(to_array(index.find_all({view(key_data), view(key_starts)})));
  }
  return results;
}

}  // namespace

void bind_builders(nb::module_& module) {
  using Numbers = const ArrayIn<u32>&;

  module.def("pack_texts", pack_texts);
  module.def("unpack_texts", unpack_texts);
  module.def("find_entries", find_entries);
  module.def("read_json_ids", read_json<read_json_ids>);
  module.def("read_json_scores", read_json<read_json_scores>);
  module.def("read_json_merges", read_json<read_json_merges>);

  module.def("are_texts", [](const ArrayIn<u8>& data, Numbers starts) {
    Buffer<u8> padded;
    padded.append(view(data));
    return are_texts({padded.view(), view(starts)});
  });

  module.def("count_characters", [](const ArrayIn<u8>& data, Numbers starts) {
    return to_array(count_characters({view(data), view(starts)}));
  });

  module.def("write_spaces", [](const ArrayIn<u8>& data, Numbers starts,
                                const ArrayIn<u8>& marker) {
    Spaced spaced = write_spaces({view(data), view(starts)}, view(marker));
    return nb::make_tuple(as_tuple(std::move(spaced.entries)), to_array(std::move(spaced.markers)),
                          to_array(std::move(spaced.leading)));
  });

  module.def("unspell", [](const ArrayIn<u8>& data, Numbers starts, Numbers alphabet) {
    Unspelled read = unspell({view(data), view(starts)}, view(alphabet));
    return nb::make_tuple(as_tuple(std::move(read.entries)), to_array(std::move(read.literal)));
  });

  module.def("find_joints", [](const ArrayIn<u8>& data, Numbers starts, bool only_wide,
                               u64 multiplier, int least_bits, int most_bits) {
    Joints found =
        find_joints({view(data), view(starts)}, only_wide, {multiplier, least_bits, most_bits});
    return nb::make_tuple(to_array(std::move(found.whole)), to_array(std::move(found.partial)),
                          to_array(std::move(found.ascii)));
  });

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
