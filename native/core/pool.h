#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace bitmill {

// Threads are numbered from 1, in the order in which they first ask.
inline size_t thread_number() {
  static std::atomic<size_t> threads{0};
  thread_local size_t number = 0;
  if (number == 0) number = ++threads;
  return number;
}

// A pool of idle objects for threads to borrow. It takes no lock, so a fork at any moment leaves it
// usable. A thread looks first where it last returned an object, since its CPU has that one in
// cache.
template <class T>
class Pool {
  static constexpr size_t kPlaces = 256;

  struct GiveBack {
    Pool* pool;
    void operator()(T* item) const {
      for (size_t at = own_place(), end = at + kPlaces; at < end; ++at) {
        T* vacant = nullptr;
        if (pool->places_[at % kPlaces].compare_exchange_strong(vacant, item)) return;
      }
      delete item;
    }
  };

 public:
  using Loan = std::unique_ptr<T, GiveBack>;

  ~Pool() {
    for (std::atomic<T*>& place : places_) delete place.load();
  }

  // Takes an idle object, or returns null if there is none.
  Loan borrow() {
    for (size_t at = own_place(), end = at + kPlaces; at < end; ++at) {
      std::atomic<T*>& place = places_[at % kPlaces];
      if (!place.load(std::memory_order_relaxed)) continue;
      if (T* item = place.exchange(nullptr)) return Loan(item, {this});
    }
    return Loan(nullptr, {this});
  }

  // Takes an idle object, or constructs one from `arguments` if there is none.
  template <class... Arguments>
  Loan borrow_or_make(const Arguments&... arguments) {
    Loan loan = borrow();
    if (!loan) loan.reset(new T(arguments...));
    return loan;
  }

 private:
  // The step is odd, so it reaches every place, and long, so that threads write to different cache
  // lines.
  static size_t own_place() { return thread_number() * 17 % kPlaces; }

  std::array<std::atomic<T*>, kPlaces> places_{};
};

}  // namespace bitmill
