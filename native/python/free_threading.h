// For Python without a GIL. There, threads that count references to one object pass its cache line
// back and forth, which takes longer than a short call.
#pragma once

#include "python/convert.h"

namespace bitmill::python {

#ifdef Py_GIL_DISABLED
inline constexpr bool kFreeThreaded = true;
#else
inline constexpr bool kFreeThreaded = false;
#endif

// Keeps a new object, which no other thread has seen, alive for good. Without a GIL it becomes
// immortal, as any object does whose count is too large to store.
inline PyObject* keep_forever(PyObject* object) {
#ifdef Py_GIL_DISABLED
  Py_SET_REFCNT(object, PY_SSIZE_T_MAX);
#else
  Py_INCREF(object);
#endif
  return object;
}

// Without a GIL, lets Python code use a container without counting. Only the garbage collector can
// then free it.
inline void defer_counting([[maybe_unused]] PyObject* object) {
#if defined(Py_GIL_DISABLED) && PY_VERSION_HEX >= 0x030E0000
  if (!PyObject_IS_GC(object)) return;
  const nb::ft_object_guard guard(object);
  if (!PyObject_GC_IsTracked(object)) PyObject_GC_Track(object);
  PyUnstable_Object_EnableDeferredRefcount(object);
#endif
}

}  // namespace bitmill::python
