#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "core/pool.h"

namespace bitmill {

// A thread that outlives the calls which it helps. Between them it waits in one pool for the whole
// process. The idle ones end before a fork, and none keeps the process from exiting.
class HelperThread {
 public:
  using Loan = Pool<HelperThread>::Loan;

  // An idle helper or a new one, or null if the system allows no more threads.
  static Loan borrow();

  ~HelperThread();

  // Has the helper call `work`, which must not throw.
  void offer(std::function<void()> work);

  // Withdraws the offer if the helper has not taken it up, and otherwise waits for the work to end.
  // So a caller never waits for a helper to wake.
  void finish();

 private:
  enum class State { kIdle, kOffered, kWorking, kDismissed };

  HelperThread() = default;

  void serve();
  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }
  void announce(State state);
  void wait_while(State state);  // it may return early

  std::atomic<State> state_{State::kIdle};
  std::function<void()> work_;
  std::mutex mutex_;
  std::condition_variable announced_;
  std::thread thread_{[this] { serve(); }};
};

}  // namespace bitmill
