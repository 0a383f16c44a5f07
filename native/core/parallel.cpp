#include "core/parallel.h"

#include <algorithm>
#include <array>
#include <exception>

#include "core/helper_thread.h"

namespace bitmill {
namespace {

class Job {
 public:
  Job(size_t tasks, size_t threads, const Task& task, Poll poll)
      : tasks_(tasks), threads_(threads), task_(task), poll_(poll), failed_(tasks) {}

  // The threads form a binary tree: each wakes two more, so that no thread has to wake them all.
  void work_as(size_t thread) {
    std::array helpers{call_in(2 * thread + 1), call_in(2 * thread + 2)};
    for (size_t index; (index = next_++) < tasks_;) run(index, thread);
    for (const HelperThread::Loan& helper : helpers) {
      if (helper) helper->finish();
    }
  }

  void rethrow_error() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  HelperThread::Loan call_in(size_t thread) {
    if (thread >= threads_ || next_ >= tasks_) return {};
    HelperThread::Loan helper = HelperThread::borrow();
    if (helper) helper->offer([this, thread] { work_as(thread); });
    return helper;
  }

  void run(size_t index, size_t thread) {
    try {
      task_(index, thread);
      if (thread == 0) poll_();
    } catch (...) {
      next_ = tasks_;
      const std::lock_guard lock(error_mutex_);
      if (index < failed_) {
        failed_ = index;
        error_ = std::current_exception();
      }
    }
  }

  const size_t tasks_, threads_;
  const Task& task_;
  Poll poll_;
  std::atomic<size_t> next_{0};
  std::mutex error_mutex_;
  std::exception_ptr error_;
  size_t failed_;
};

}  // namespace

void run_in_parallel(size_t tasks, size_t threads, const Task& task, Poll poll) {
  Job job(tasks, std::min(threads, tasks), task, poll);
  job.work_as(0);
  job.rethrow_error();
}

}  // namespace bitmill
