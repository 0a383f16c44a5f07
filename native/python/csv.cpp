// The inner loops of reading a CSV's columns. forest/table_files decides what the cells mean.
#include <nanobind/stl/optional.h>

#include <charconv>
#include <cmath>
#include <string>

#include "python/convert.h"
#include "python/csv_block.h"

namespace bitmill::python {
namespace {

enum CellKind : u8 { kNoSeparator = 1, kWithPoint = 2, kWithComma = 4, kDeclined = 8 };

// Rounds an unsigned number with a decimal point as Python's `float` does.
bool round_exactly(std::string_view text, double& value) {
#ifdef __cpp_lib_to_chars
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
#else
  value = PyOS_string_to_double(std::string(text).c_str(), nullptr, nullptr);
  if (PyErr_Occurred()) nb::raise_python_error();
  return true;
#endif
}

// If there are eight digits at `at`, appends them to `digits`.
bool take_eight_digits(const char* at, u64& digits) {
  constexpr u64 kOnes = 0x0101010101010101;
  u64 word = load<u64>(reinterpret_cast<const u8*>(at)) ^ kOnes * '0';
  if ((word | (word + kOnes * (0x80 - 10))) & kOnes * 0x80) return false;
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  digits = digits * 100'000'000 + static_cast<u32>(word * 10'000 + (word >> 32));
  return true;
}

// Reads a decimal number between any spaces. An empty cell is NaN.
CellKind read_number(std::string_view cell, double& value) {
  static constexpr double kExactPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                            1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                            1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
  const char *at = cell.data(), *end = at + cell.size();
  while (at < end && *at == ' ') ++at;
  while (at < end && end[-1] == ' ') --end;
  value = NAN;
  if (at == end) return kNoSeparator;

  u64 digits = 0;
  const auto read_digits = [&] {
    const char* first = at;
    for (; end - at >= 8 && take_eight_digits(at, digits);) at += 8;
    for (; at < end && static_cast<u8>(*at - '0') < 10; ++at) digits = digits * 10 + (*at - '0');
    return at - first;
  };
  const bool is_negative = *at == '-';
  const double sign = 1 - 2 * is_negative;
  at += is_negative | (*at == '+');
  const std::string_view number(at, end);
  const size_t whole = read_digits();
  const CellKind kind = at == end    ? kNoSeparator
                        : *at == '.' ? kWithPoint
                        : *at == ',' ? kWithComma
                                     : kNoSeparator;
  at += kind != kNoSeparator;
  const size_t decimals = read_digits();
  if (whole + decimals == 0) return kDeclined;
  if (at == end && whole + decimals <= 19 && digits <= u64{1} << 53) {
    value = sign * static_cast<i64>(digits) / kExactPowers[decimals];  // which rounds only once
    return kind;
  }
  if (at < end) {
    if ((*at++ | 0x20) != 'e') return kDeclined;
    at += at < end && (*at == '-' || *at == '+');
    if (!read_digits() || at < end) return kDeclined;
  }
  std::string with_point;
  if (kind == kWithComma) (with_point = number)[whole] = '.';
  if (!round_exactly(kind == kWithComma ? with_point : number, value)) return kDeclined;
  value *= sign;
  return kind;
}

nb::tuple column_numbers(const CsvBlock& block, size_t column) {
  const size_t count = block.rows.size();
  Buffer<double> values;
  Buffer<u8> kinds;
  values.room(count), values.advance(count);
  kinds.room(count), kinds.advance(count);
  int seen = 0;
  for (size_t row = 0; row < count; ++row)
    seen |= kinds[row] = read_number(block.cell_in_turn(row, column), values[row]);
  return nb::make_tuple(to_array(std::move(values)), to_array(std::move(kinds)), seen);
}

// Numbers texts in their order of arrival.
class DistinctCells {
 public:
  u32 number_of(std::string_view text) {
    u32& slot = slot_of(text);
    if (slot) return slot - 1;
    texts.push_back(text);
    slot = texts.size();
    if (4 * texts.size() > slots_.size()) {
      slots_.assign(4 * slots_.size(), 0);
      for (u32 each = 0; each < texts.size(); ++each) slot_of(texts[each]) = each + 1;
    }
    return texts.size() - 1;
  }

  std::vector<std::string_view> texts;

 private:
  u32& slot_of(std::string_view text) {
    for (size_t at = std::hash<std::string_view>()(text);; ++at) {
      u32& slot = slots_[at & (slots_.size() - 1)];
      if (!slot || texts[slot - 1] == text) return slot;
    }
  }

  std::vector<u32> slots_ = std::vector<u32>(64);  // a text's number plus 1, or 0
};

const CsvBlock::Row& row_at(const CsvBlock& block, size_t row) {
  if (row >= block.rows.size()) throw nb::index_error();
  return block.rows[row];
}

nb::tuple column_texts(const CsvBlock& block, size_t column, std::optional<ArrayIn<i64>> rows) {
  DistinctCells distinct;
  Buffer<i64> numbers;
  const size_t count = rows ? rows->size() : block.rows.size();
  numbers.room(count);
  for (size_t at = 0; at < count; ++at)
    numbers.push(distinct.number_of(rows ? block.cell(row_at(block, (*rows)(at)), column)
                                         : block.cell_in_turn(at, column)));
  nb::list texts;
  for (const std::string_view text : distinct.texts)
    texts.append(nb::str(text.data(), text.size()));
  return nb::make_tuple(texts, to_array(std::move(numbers)));
}

nb::list row_texts(const CsvBlock& block, size_t index) {
  const CsvBlock::Row& row = row_at(block, index);
  nb::list texts;
  for (size_t column = 0; column < row.cell_count; ++column) {
    const std::string_view text = block.cell(row, column);
    texts.append(nb::str(text.data(), text.size()));
  }
  return texts;
}

nb::list odd_rows(const CsvBlock& block, size_t least, size_t most, i64 first_line) {
  nb::list found;
  for (size_t index = 0; index < block.rows.size(); ++index) {
    const CsvBlock::Row& row = block.rows[index];
    if (row.line < first_line || row.cell_count < least ||
        !block.cells(row, most, row.cell_count).empty() ||
        std::ranges::none_of(block.cells(row, 0, most), [](char c) { return c > ' ' && c <= '~'; }))
      found.append(index);
  }
  return found;
}

void leave_out_rows(CsvBlock& block, const ArrayIn<i64>& rows) {
  size_t kept = 0, next = 0;
  for (size_t row = 0; row < block.rows.size(); ++row) {
    if (next < rows.size() && rows(next) == static_cast<i64>(row))
      ++next;
    else
      block.rows[kept++] = block.rows[row];
  }
  block.rows.truncate(kept);
}

}  // namespace

void bind_csv(nb::module_& module) {
  nb::class_<CsvBlock>(module, "CsvBlock")
      .def("__init__",
           [](CsvBlock* self, const nb::bytes& bytes, char delimiter, bool skips_spaces) {
             const std::string_view lines(bytes.c_str(), bytes.size());
             if (lines.size() >> 31 || !(lines.ends_with('\n') || lines.ends_with('\r')))
               throw nb::value_error("a block is under 2 GiB, and ends with a line end");
             new (self) CsvBlock(lines, delimiter, skips_spaces);
           })
      .def_ro("used_bytes", &CsvBlock::used_bytes)
      .def_ro("used_lines", &CsvBlock::used_lines)
      .def_ro("faulty_line", &CsvBlock::faulty_line)
      .def_ro("has_padded_quote", &CsvBlock::has_padded_quote)
      .def("__len__", [](const CsvBlock& block) { return block.rows.size(); })
      .def("line", [](const CsvBlock& block, size_t row) { return row_at(block, row).line; })
      .def("row", row_texts)
      .def("odd_rows", odd_rows)
      .def("leave_out", leave_out_rows)
      .def("numbers", column_numbers)
      .def("texts", column_texts, nb::arg(), nb::arg() = nb::none());
}

}  // namespace bitmill::python
