#pragma once

#include "python/convert.h"
#include "tokenizer/encoder.h"

namespace bitmill::python {

// What a Tokenizer encodes with.
const Encoder& encoder_of(nb::handle tokenizer);

}  // namespace bitmill::python
