#include <nanobind/stl/string.h>

#include "corpus/json_lines.h"
#include "python/gil.h"
#include "tokenizer/kernels.h"

namespace bitmill::python {
namespace {

Bytes bytes_of(const nb::bytes& bytes) {
  return {static_cast<const u8*>(bytes.data()), bytes.size()};
}

bool is_utf8(const ArrayIn<u8>& data, const std::string& instruction_set) {
  const Bytes text = view(data);
  const Kernels& kernels = Kernels::of(instruction_set);
  const WithoutGil released;
  Buffer<u8> part;  // the survey reads whole vectors
  for (size_t at = 0, valid; at < text.size(); at += valid) {
    part.clear();
    part.append(text.subspan(at, std::min<size_t>(text.size() - at, 1 << 14)));
    if (!(valid = kernels.survey_utf8(part.view()).valid)) return false;
  }
  return true;
}

nb::object read_fields(const nb::bytes& lines, const nb::bytes& field, const std::string& set) {
  const Bytes text = bytes_of(lines), name = bytes_of(field);
  if (text.empty() || text.back() != '\n') throw nb::value_error("the last line has no end");
  corpus::Fields fields;
  {
    const WithoutGil released;
    corpus::Kernels::of(set).read_fields(text, name, fields);
  }
  return nb::make_tuple(to_array(std::move(fields.text)), to_array(std::move(fields.starts)),
                        to_array(std::move(fields.declined)));
}

// Copies each text's ids to `to`, between `before` and `after`.
template <class Id>
void frame(const ArrayIn<u32>& ids, const ArrayIn<i64>& starts, const ArrayIn<u32>& before,
           const ArrayIn<u32>& after, nb::ndarray<Id, nb::ndim<1>, nb::c_contig> to) {
  const std::span<const i64> bounds = view(starts);
  const bool fits = !bounds.empty() && bounds.front() == 0 && std::ranges::is_sorted(bounds) &&
                    static_cast<size_t>(bounds.back()) == ids.size() &&
                    to.size() == ids.size() + (bounds.size() - 1) * (before.size() + after.size());
  if (!fits) throw nb::value_error("the arrays do not fit together");
  const WithoutGil released;
  Id* out = to.data();
  for (size_t i = 0; i + 1 < bounds.size(); ++i) {
    out = std::copy_n(before.data(), before.size(), out);
    out = std::copy(ids.data() + bounds[i], ids.data() + bounds[i + 1], out);
    out = std::copy_n(after.data(), after.size(), out);
  }
}

template <class... Ids>
void bind_frames(nb::module_& module) {
  const auto any = nb::arg();
  (module.def("frame", frame<Ids>, any, any, any, any, nb::arg().noconvert()), ...);
}

}  // namespace

void bind_corpus(nb::module_& module) {
  module.def("is_utf8", is_utf8);
  module.def("read_fields", read_fields);
  bind_frames<u8, u16, u32>(module);
}

}  // namespace bitmill::python
