#pragma once

#include <nanobind/nanobind.h>

namespace bitmill::python {

void bind_label_hashes(nanobind::module_& module);

}  // namespace bitmill::python
