#include "python/id_lists.h"

namespace bitmill::python {
namespace {

constexpr size_t kMaxShared = 1 << 20;

// The shared int of each id, which keeps one reference forever, or null. Each is created when it is
// first needed, so the frequent ones lie close together. The GIL guards this vector.
std::vector<PyObject*>& shared = *new std::vector<PyObject*>;

// Returns a new reference.
[[gnu::noinline]] PyObject* make_int(u32 id) {
  PyObject* const number = checked(PyLong_FromUnsignedLong(id)).release().ptr();
  if (id < shared.size()) shared[id] = Py_NewRef(number);
  return number;
}

}  // namespace

void share_ints(size_t vocab_size) {
  const size_t wanted = std::min(vocab_size, kMaxShared);
  if (shared.size() < wanted) shared.resize(wanted);
}

nb::object to_list(std::span<const u32> ids) {
  // Reaching an int takes two cache misses, so both are prefetched for many ids at once.
  constexpr size_t kStride = 256;
  const auto fetch_pointers = [&](size_t from) {
    for (size_t i = from; i < std::min(from + kStride, ids.size()); ++i) {
      prefetch(shared.data() + std::min<size_t>(ids[i], shared.size()));
    }
  };
  fetch_pointers(0);
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(ids.size())));
  PyObject** const items = PySequence_Fast_ITEMS(list.ptr());
  // Making the list may have run the garbage collector, and so any code that grows `shared`.
  const std::span<PyObject* const> ints = shared;
  const auto find = [&](u32 id) { return id < ints.size() ? ints[id] : nullptr; };
  for (size_t first = 0; first < ids.size(); first += kStride) {
    const size_t end = std::min(first + kStride, ids.size());
    // Fetching null is slow on some CPUs, so the list stands in for an int that is not made yet.
    for (size_t i = first; i < end; ++i) prefetch(find(ids[i]) ? ints[ids[i]] : list.ptr());
    fetch_pointers(end);
    for (size_t i = first; i < end; ++i) {
      PyObject* const number = find(ids[i]);
      items[i] = number ? Py_NewRef(number) : make_int(ids[i]);
    }
  }
  return list;
}

}  // namespace bitmill::python
