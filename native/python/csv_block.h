// Splits whole lines of a CSV into rows and cells, as Python's `csv` does when it is strict.
#pragma once

#include <bit>
#include <cstring>
#include <string_view>

#include "core/buffer.h"

namespace bitmill::python {

class CsvBlock {
 public:
  struct Row {
    u32 first_cell, cell_count;
    u32 line;  // the one on which it ends, counted from 1
  };

  // `lines` ends with a line end. Splitting stops before a row whose quote is still open there, or
  // in which text follows a closing quote. Empty lines give no row.
  CsvBlock(std::string_view lines, char delimiter, bool skips_spaces)
      : delimiter_(delimiter), skips_spaces_(skips_spaces) {
    const char *at = lines.data(), *end = at + lines.size();
    to_ = text_.room(lines.size());
    starts_.push(0);
    for (u32 line = 0; at < end; used_bytes = at - lines.data(), used_lines = line) {
      const u32 first_cell = starts_.size() - 1;
      if (!is_line_end(*at) && !(at = split_row(at, end, line))) break;
      at += 1 + (*at == '\r' && at + 1 < end && at[1] == '\n');
      ++line;
      if (const u32 count = starts_.size() - 1 - first_cell) rows.push({first_cell, count, line});
    }
  }

  // A cell without its quotes. The row may lack it, and it is then empty.
  std::string_view cell(const Row& row, size_t column) const {
    return cells(row, column, column + 1);
  }

  // A column's cells lie far apart, so the loop over one asks for those of later rows in time.
  std::string_view cell_in_turn(size_t row, size_t column) const {
    constexpr size_t kAhead = 8;
    if (row + 2 * kAhead < rows.size()) {
      prefetch(starts_.data() + rows[row + 2 * kAhead].first_cell + column);
      const std::string_view later = cell(rows[row + kAhead], column);
      prefetch(later.data());
      prefetch(later.data() + later.size());
    }
    return cell(rows[row], column);
  }

  // The text of a run of cells, with nothing between them.
  std::string_view cells(const Row& row, size_t first, size_t last) const {
    const u32* starts = starts_.data() + row.first_cell;
    return {text_.data() + starts[std::min<size_t>(first, row.cell_count)],
            text_.data() + starts[std::min<size_t>(last, row.cell_count)]};
  }

  Buffer<Row> rows;
  size_t used_bytes = 0, used_lines = 0;  // of the complete rows
  size_t faulty_line = 0;                 // where text follows a closing quote, or 0
  bool has_padded_quote = false;          // spaces stand between a delimiter and a quote

 private:
  static bool is_line_end(char c) { return c == '\n' || c == '\r'; }

  // Returns the row's line end, or null if it has none. Adds the line ends within it to `line`.
  const char* split_row(const char* at, const char* end, u32& line) {
    for (const char* first = at;; ++at) {
      if (*at == ' ') {
        const char* text = at;
        while (*text == ' ') ++text;
        has_padded_quote |= *text == '"' && at != first;
        if (skips_spaces_) at = text;
      }
      at = *at == '"' ? copy_quoted(at + 1, end, line) : copy_plain(at, end);
      if (!at) return nullptr;
      starts_.push(to_ - text_.data());
      if (is_line_end(*at)) return at;
      if (*at != delimiter_) return faulty_line = line + 1, nullptr;
    }
  }

  const char* copy_plain(const char* at, const char* end) {
    constexpr u64 kOnes = 0x0101010101010101;
    const auto first_zero = [](u64 word) { return (word - kOnes) & ~word & kOnes << 7; };
    char* to = to_;
    for (u64 word; end - at >= 8; at += 8, to += 8) {
      std::memcpy(&word, at, 8);
      std::memcpy(to, &word, 8);
      if (const u64 stops = first_zero(word ^ kOnes * delimiter_) |
                            first_zero(word ^ kOnes * '\n') | first_zero(word ^ kOnes * '\r')) {
        const int length = std::countr_zero(stops) / 8;
        to_ = to + length;
        return at + length;
      }
    }
    while (*at != delimiter_ && !is_line_end(*at)) *to++ = *at++;
    to_ = to;
    return at;
  }

  const char* copy_quoted(const char* at, const char* end, u32& line) {
    for (char* to = to_; at < end; *to++ = *at++) {
      if (*at == '"' && *++at != '"') return to_ = to, at;
      line += *at == '\r' || (*at == '\n' && at[-1] != '\r');
    }
    return nullptr;
  }

  const char delimiter_;
  const bool skips_spaces_;
  Buffer<char> text_;
  Buffer<u32> starts_;  // of each cell in `text_`, and then the end of the last
  char* to_;
};

}  // namespace bitmill::python
