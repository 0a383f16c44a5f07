// ThreadSanitizer cannot see the locks of an interpreter that was built without it. The linker's
// --wrap sends the extension's calls of them through here, which reports them.
#include <Python.h>
#include <sanitizer/tsan_interface.h>

extern "C" {

void __real_PyCriticalSection_Begin(PyCriticalSection* section, PyObject* object);
void __real_PyCriticalSection_End(PyCriticalSection* section);
void __real_PyCriticalSection2_Begin(PyCriticalSection2* section, PyObject* one, PyObject* other);
void __real_PyCriticalSection2_End(PyCriticalSection2* section);
void __real_PyMutex_Lock(PyMutex* mutex);
void __real_PyMutex_Unlock(PyMutex* mutex);

// These two are called only if threads contend. Otherwise the lock is taken by inline code.
void __wrap_PyMutex_Lock(PyMutex* mutex) {
  __real_PyMutex_Lock(mutex);
  __tsan_acquire(mutex);
}

void __wrap_PyMutex_Unlock(PyMutex* mutex) {
  __tsan_release(mutex);
  __real_PyMutex_Unlock(mutex);
}

// A section has no mutex if its thread holds that one already.
void __wrap_PyCriticalSection_Begin(PyCriticalSection* section, PyObject* object) {
  __real_PyCriticalSection_Begin(section, object);
  if (section->_cs_mutex) __tsan_acquire(section->_cs_mutex);
}

void __wrap_PyCriticalSection_End(PyCriticalSection* section) {
  if (section->_cs_mutex) __tsan_release(section->_cs_mutex);
  __real_PyCriticalSection_End(section);
}

// nb::lock_self passes one object twice, so there is no second mutex.
void __wrap_PyCriticalSection2_Begin(PyCriticalSection2* section, PyObject* one, PyObject* other) {
  __real_PyCriticalSection2_Begin(section, one, other);
  if (section->_cs_base._cs_mutex) __tsan_acquire(section->_cs_base._cs_mutex);
}

void __wrap_PyCriticalSection2_End(PyCriticalSection2* section) {
  if (section->_cs_base._cs_mutex) __tsan_release(section->_cs_base._cs_mutex);
  __real_PyCriticalSection2_End(section);
}
}
