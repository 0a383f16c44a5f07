#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace bitmill {

// Idle objects, for threads to borrow. It takes no lock, so a fork at any moment leaves it usable.
template <class T>
class Pool {
  struct GiveBack {
    Pool* pool;
    void operator()(T* item) const {
      for (std::atomic<T*>& place : pool->places_) {
        T* vacant = nullptr;
        if (place.compare_exchange_strong(vacant, item)) return;
      }
      delete item;
    }
  };

 public:
  using Loan = std::unique_ptr<T, GiveBack>;

  ~Pool() {
    for (std::atomic<T*>& place : places_) delete place.load();
  }

  // An idle object, or null.
  Loan borrow() {
    for (std::atomic<T*>& place : places_) {
      if (!place.load(std::memory_order_relaxed)) continue;
      if (T* item = place.exchange(nullptr)) return Loan(item, {this});
    }
    return Loan(nullptr, {this});
  }

  // An idle object, or else one made from `arguments`.
  template <class... Arguments>
  Loan borrow_or_make(const Arguments&... arguments) {
    Loan loan = borrow();
    if (!loan) loan.reset(new T(arguments...));
    return loan;
  }

 private:
  std::array<std::atomic<T*>, 256> places_{};
};

}  // namespace bitmill
