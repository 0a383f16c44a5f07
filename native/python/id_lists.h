#pragma once

#include "python/convert.h"

namespace bitmill::python {

// Creating an int costs more than encoding a token, so lists of ids share ints that are made once.
// This extends the sharing to the ids below `vocab_size`.
void share_ints(size_t vocab_size);

nb::object to_list(std::span<const u32> ids);

}  // namespace bitmill::python
