#pragma once

#include "core/types.h"

namespace bitmill {

// How many CPUs this process may run on; at least 1. It is defined in system.cpp.
size_t usable_cpus();

}  // namespace bitmill
