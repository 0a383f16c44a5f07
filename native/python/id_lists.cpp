#include "python/id_lists.h"

#include <atomic>

#include "python/free_threading.h"

namespace bitmill::python {
namespace {

constexpr size_t kMaxShared = 1 << 20;

// The shared int of each id, which lives forever, or null. Each is created when it is first needed,
// so the frequent ones lie close together. The table's pages take no memory until they are written.
PyObject* ints[kMaxShared];

PyObject* find_int(u32 id) {
  if (id >= kMaxShared) return nullptr;
  return kFreeThreaded ? std::atomic_ref(ints[id]).load(std::memory_order_acquire) : ints[id];
}

// Returns a new reference. Two threads may both make an id's int, and either will do.
[[gnu::noinline]] PyObject* make_int(u32 id) {
  PyObject* const number = checked(PyLong_FromUnsignedLong(id)).release().ptr();
  if (id < kMaxShared)
    std::atomic_ref(ints[id]).store(keep_forever(number), std::memory_order_release);
  return number;
}

PyObject* new_reference(u32 id) {
  PyObject* const number = find_int(id);
  if (!number) return make_int(id);
  return kFreeThreaded ? number : Py_NewRef(number);  // the immortal need no counting
}

}  // namespace

nb::object shared_int(u32 id) { return nb::steal(new_reference(id)); }

nb::object to_list(std::span<const u32> ids) {
  // Reaching an int takes two cache misses, so both are prefetched for many ids at once.
  constexpr size_t kStride = 256;
  const auto fetch_pointers = [&](size_t from) {
    for (size_t i = from; i < std::min(from + kStride, ids.size()); ++i) {
      prefetch(ints + ids[i] % kMaxShared);
    }
  };
  fetch_pointers(0);
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(ids.size())));
  PyObject** const items = PySequence_Fast_ITEMS(list.ptr());
  for (size_t first = 0; first < ids.size(); first += kStride) {
    const size_t end = std::min(first + kStride, ids.size());
    // Fetching null is slow on some CPUs, so the list stands in for an int that is not made yet.
    for (size_t i = first; i < end; ++i) {
      PyObject* const number = find_int(ids[i]);
      prefetch(number ? number : list.ptr());
    }
    fetch_pointers(end);
    for (size_t i = first; i < end; ++i) items[i] = new_reference(ids[i]);
  }
  return list;
}

}  // namespace bitmill::python
