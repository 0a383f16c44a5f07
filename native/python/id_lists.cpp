#include "python/id_lists.h"

namespace bitmill::python {
namespace {

// The ints lie in one array that is never freed, as CPython's own small ones do, and each keeps one
// reference for good. An id then gives its int's address with no table between, and the cache
// misses of a whole list can overlap. The GIL guards both variables.
constexpr size_t kMaxShared = 1 << 20;
constexpr size_t kIntBytes = sizeof(PyVarObject) + sizeof(digit);  // all that one digit needs
static_assert(kMaxShared <= PyLong_BASE && kIntBytes <= sizeof(PyLongObject));
PyLongObject* shared = nullptr;
size_t shared_count = 0;

}  // namespace

void share_ints(size_t vocab_size) {
  if (!shared) {
    static const Pages* const memory =
        new Pages(kMaxShared * sizeof(PyLongObject), vocab_size * sizeof(PyLongObject));
    shared = reinterpret_cast<PyLongObject*>(memory->data());
  }
  const size_t wanted = std::min(vocab_size, kMaxShared);
  if (shared_count >= wanted) return;
  const nb::object zero = checked(PyLong_FromLong(0)), other = checked(PyLong_FromLong(1000));
  for (; shared_count < wanted; ++shared_count) {
    u8* const object = reinterpret_cast<u8*>(&shared[shared_count]);
    std::memcpy(object, shared_count ? other.ptr() : zero.ptr(), kIntBytes);
    store(object + sizeof(PyVarObject), static_cast<digit>(shared_count));
  }
}

nb::object to_list(std::span<const u32> ids) {
  constexpr size_t kAhead = 64;
  PyLongObject* const ints = shared;
  const size_t count = shared_count;
  const auto fetch = [&](size_t at) { prefetch(ints + ids[at] % kMaxShared); };

  for (size_t at = 0; at < std::min(kAhead, ids.size()); ++at) fetch(at);
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(ids.size())));
  PyObject** const items = PySequence_Fast_ITEMS(list.ptr());
  for (size_t at = 0; at < ids.size(); ++at) {
    if (at + kAhead < ids.size()) fetch(at + kAhead);
    items[at] = ids[at] < count ? Py_NewRef(ints + ids[at])
                                : checked(PyLong_FromUnsignedLong(ids[at])).release().ptr();
  }
  return list;
}

}  // namespace bitmill::python
