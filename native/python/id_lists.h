// Creating an int costs more than encoding a token, so lists of ids share ints that are made once.
#pragma once

#include "python/convert.h"

namespace bitmill::python {

nb::object shared_int(u32 id);

nb::object to_list(std::span<const u32> ids);

}  // namespace bitmill::python
