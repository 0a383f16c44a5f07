// Takes one string field from each line of JSON Lines.
#pragma once

#include <string>

#include "core/buffer.h"

namespace bitmill::corpus {

struct Fields {
  Buffer<u8> text;       // all values, unescaped
  Buffer<i64> starts;    // of each line's value, and the end of the last
  Buffer<i64> declined;  // for each line left to the caller: its index, and its first byte
};

// `lines` is valid UTF-8 and ends with a newline. A line that is blank, broken, or merely unusual
// is declined and gets an empty value, so the caller's parser has the last word on it.
using ReadFields = void(Bytes lines, Bytes field, Fields& to);

struct Kernels {
  ReadFields* read_fields;

  static const Kernels& of(const std::string& instruction_set);
};

}  // namespace bitmill::corpus
