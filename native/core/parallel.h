#pragma once

#include <functional>

#include "core/types.h"

namespace bitmill {

// Called now and then on the calling thread during long work. It throws to stop the work.
using Poll = std::function<void()>;

// Runs `task(index, thread)` for each index below `tasks`, started in order, on up to `threads`
// threads of which the caller's is number 0. If tasks throw, the lowest index's error is rethrown.
//
// The threads live only as long as the call, so that a fork never inherits a pool without them.
void run_in_parallel(size_t tasks, size_t threads, const std::function<void(size_t, size_t)>& task,
                     const Poll& poll);

}  // namespace bitmill
