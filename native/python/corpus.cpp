#include <nanobind/stl/string.h>

#include "corpus/json_lines.h"
#include "python/encoder.h"
#include "python/gil.h"
#include "python/texts.h"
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

nb::object read_fields(const nb::bytes& lines, const nb::bytes& field, const std::string& set,
                       bool as_json) {
  const Bytes text = bytes_of(lines), name = bytes_of(field);
  if (text.empty() || text.back() != '\n')
    throw nb::value_error("the last line must end with a newline");
  corpus::Fields fields;
  {
    const WithoutGil released;
    corpus::Kernels::of(set).read_fields(text, name, as_json, fields);
  }
  return nb::make_tuple(to_array(std::move(fields.text)), to_array(std::move(fields.starts)),
                        to_array(std::move(fields.declined)));
}

// Encodes each text, with the ids `before` and `after` around it. The ids are narrowed to `Id`
// while they are still in the CPU's cache.
template <class Id>
nb::tuple encode_framed(nb::handle tokenizer, const ArrayIn<i64>& starts, const ArrayIn<u8>& data,
                        bool parse_special_tokens, const ArrayIn<u32>& before,
                        const ArrayIn<u32>& after) {
  const Encoder& encoder = encoder_of(tokenizer);
  std::vector<Text> texts;
  append_column(view(starts), view(data), texts);
  Buffer<Id> ids;
  Buffer<i64> bounds;
  {
    const WithoutGil released;
    const Encoder::Loan worker(encoder);
    const auto append = [&](std::span<const u32> some) {
      std::copy(some.begin(), some.end(), ids.room(some.size()));
      ids.advance(some.size());
    };
    ids.room(data.size() / 2);
    bounds.push(0);
    worker->bench.parse_special_tokens = parse_special_tokens;
    for (const Text text : texts) {
      append(view(before));
      encoder.splitter().for_each_window(text, 0, text.size, worker->bench, [&] {
        worker->ids.clear();
        encoder.emit(*worker, worker->ids);
        append(worker->ids.view());
      });
      append(view(after));
      bounds.push(static_cast<i64>(ids.size()));
    }
  }
  return nb::make_tuple(to_array(std::move(ids)), to_array(std::move(bounds)));
}

}  // namespace

void bind_corpus(nb::module_& module) {
  module.def("is_utf8", is_utf8);
  module.def("read_fields", read_fields, nb::arg(), nb::arg(), nb::arg(),
             nb::arg("as_json") = false);
  module.def("encode_framed_8", encode_framed<u8>);
  module.def("encode_framed_16", encode_framed<u16>);
  module.def("encode_framed_32", encode_framed<u32>);
}

}  // namespace bitmill::python
