#include "core/helper_thread.h"

#include <chrono>

#include "core/system.h"

namespace bitmill {
namespace {

// Waking a thread takes about as long as a server's batch does, so one that waits stays awake for
// this long. It yields the CPU meanwhile to any thread that has work.
constexpr std::chrono::microseconds kStayAwake(200);

// Never destroyed, since other threads may still be in a call when the process exits.
Pool<HelperThread>& idle_helpers = *new Pool<HelperThread>;

// Python warns of a fork in a process that has other threads.
void dismiss_idle_helpers() {
  while (HelperThread::Loan helper = idle_helpers.borrow()) delete helper.release();
}

// A helper that became idle just before a fork has no thread in the child, so it is abandoned.
void forget_idle_helpers() {
  while (HelperThread::Loan helper = idle_helpers.borrow()) static_cast<void>(helper.release());
}

[[maybe_unused]] const bool kHandlesForks = on_fork(dismiss_idle_helpers, forget_idle_helpers);

}  // namespace

HelperThread::Loan HelperThread::borrow() {
  Loan helper = idle_helpers.borrow();
  try {
    if (!helper) helper.reset(new HelperThread);
  } catch (const std::exception&) {
    // The threads that did start share the work.
  }
  return helper;
}

HelperThread::~HelperThread() {
  announce(State::kDismissed);
  thread_.join();
}

void HelperThread::offer(std::function<void()> work) {
  work_ = std::move(work);
  announce(State::kOffered);
}

void HelperThread::finish() {
  if (change(State::kOffered, State::kIdle)) return;
  while (state_ == State::kWorking) wait_while(State::kWorking);
}

void HelperThread::serve() {
  while (state_ != State::kDismissed) {
    wait_while(State::kIdle);
    if (!change(State::kOffered, State::kWorking)) continue;
    work_();
    announce(State::kIdle);
  }
}

void HelperThread::announce(State state) {
  {
    const std::lock_guard lock(mutex_);
    state_ = state;
  }
  announced_.notify_all();
}

void HelperThread::wait_while(State state) {
  using Clock = std::chrono::steady_clock;
  for (const auto until = Clock::now() + kStayAwake; Clock::now() < until;) {
    if (state_ != state) return;
    std::this_thread::yield();
  }
  // Sleep only once, not in a loop: a helper that wakes after its offer was withdrawn then spins
  // again, and is awake for the next offer.
  std::unique_lock lock(mutex_);
  if (state_ == state) announced_.wait(lock);
}

}  // namespace bitmill
