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
  for (; shared_count < std::min(vocab_size, kMaxShared); ++shared_count) {
    const nb::object model = checked(PyLong_FromSize_t(shared_count));
    std::memcpy(&shared[shared_count], model.ptr(), kIntBytes);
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
