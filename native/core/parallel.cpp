#include "core/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace bitmill {

void run_in_parallel(size_t tasks, size_t threads, const std::function<void(size_t, size_t)>& task,
                     Poll poll) {
  std::atomic<size_t> next{0};
  std::mutex error_mutex;
  std::exception_ptr error;
  size_t failed = tasks;

  const auto work = [&](size_t thread) {
    for (size_t index; (index = next++) < tasks;) {
      try {
        task(index, thread);
        if (thread == 0) poll();
      } catch (...) {
        next = tasks;
        const std::lock_guard lock(error_mutex);
        if (index < failed) {
          failed = index;
          error = std::current_exception();
        }
      }
    }
  };

  threads = std::min(threads, tasks);
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (size_t thread = 1; thread < threads; ++thread) helpers.emplace_back(work, thread);
  } catch (const std::system_error&) {
    // The system allows no more threads. Those that did start share the work.
  }
  work(0);
  for (std::thread& helper : helpers) helper.join();
  if (error) std::rethrow_exception(error);
}

}  // namespace bitmill
