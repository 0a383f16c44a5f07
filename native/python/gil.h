// Releasing the GIL, and calling Python from code that has released it.
#pragma once

#include <chrono>
#include <thread>

#include "python/convert.h"

namespace bitmill::python {

// Runs a call of the C API that may wait for the GIL. Before Python 3.14, a daemon thread that does
// so while the interpreter exits is unwound, which C++ frames would turn into an abort. Here such a
// thread sleeps until the process ends, as it does in later versions.
template <class Call>
[[gnu::noinline]] auto outliving_exit(Call call) {
  struct Trap {
    bool returned = false;
    ~Trap() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } trap;
  const auto result = call();
  trap.returned = true;
  return result;
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    outliving_exit([&] { return PyEval_RestoreThread(state_), 0; });
  }

 private:
  PyThreadState* state_;
};

class WithGil {
 public:
  WithGil() : state_(outliving_exit(PyGILState_Ensure)) {}
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Calls `function`, with `argument` if there is one.
inline nb::object call(nb::handle function, nb::handle argument = {}) {
  return checked(outliving_exit(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), argument.ptr(), nullptr); }));
}

// Raises KeyboardInterrupt after Ctrl-C.
inline void check_signals() {
  const WithGil gil;
  if (PyErr_CheckSignals() < 0) nb::raise_python_error();
}

}  // namespace bitmill::python
