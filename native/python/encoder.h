#pragma once

#include "python/convert.h"
#include "tokenizer/encoder.h"

namespace bitmill::python {

// The engine's encoder within a `_native.Encoder`.
const Encoder& encoder_of(nb::handle encoder);

}  // namespace bitmill::python
