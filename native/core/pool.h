#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace bitmill {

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
  static size_t own_place() {
    static std::atomic<size_t> threads{0};
    thread_local size_t number = 0;
    if (number == 0) number = ++threads;
    return number % kPlaces;
  }

  std::array<std::atomic<T*>, kPlaces> places_{};
};

}  // namespace bitmill
