// Methods that bypass nanobind's dispatch, for calls that take only tens of nanoseconds.
#pragma once

#include "python/convert.h"

namespace bitmill::python {

using FastCall = PyObject*(PyObject* self, PyObject* const* arguments, Py_ssize_t count,
                           PyObject* keywords);

inline PyMethodDef fast_method(const char* name, FastCall* call, const char* doc) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
          METH_FASTCALL | METH_KEYWORDS, doc};
}

// Sets Python's error from the exception that is being handled, as nanobind would. Returns null.
PyObject* set_python_error();

// Returns the object that `body` makes, or sets Python's error if it throws.
template <class Body>
PyObject* translating(Body body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    return set_python_error();
  }
}

}  // namespace bitmill::python
