#pragma once

#include <chrono>
#include <functional>

#include "core/types.h"

namespace bitmill {

// Lets the caller stop long work: `check` runs now and then on the calling thread, and may throw.
class Poll {
 public:
  explicit Poll(void (*check)()) : check_(check) {}

  void operator()() {
    if (Clock::now() - last_ < std::chrono::milliseconds(50)) return;
    check_();
    last_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void (*check_)();
  Clock::time_point last_ = Clock::now();
};

using Task = std::function<void(size_t index, size_t thread)>;

// Runs the task for each index below `tasks`, started in order, on up to `threads` threads of which
// the caller's is number 0. If tasks throw, the lowest index's error is rethrown.
void run_in_parallel(size_t tasks, size_t threads, const Task& task, Poll poll);

}  // namespace bitmill
