// Takes one field from each line of JSON Lines.
#pragma once

#include <string>

#include "core/buffer.h"

namespace bitmill::corpus {

struct Fields {
  Buffer<u8> text;       // all values: unescaped strings, or JSON
  Buffer<i64> starts;    // the offset of each line's value in `text`, then the end of the last
  Buffer<i64> declined;  // for each line left to the caller: its index, and its first byte
};

// `lines` must be valid UTF-8 and end with a newline. A line that is blank, malformed or merely
// unusual is declined: it gets an empty value, and the caller's own parser decides what it means.
// `field` is a member's name, or that of an object, a dot and a field of that object. Its value
// must be a string, unless `as_json` asks for any value as the line spells it.
using ReadFields = void(Bytes lines, Bytes field, bool as_json, Fields& to);

struct Kernels {
  ReadFields* read_fields;

  static const Kernels& of(const std::string& instruction_set);
};

}  // namespace bitmill::corpus
