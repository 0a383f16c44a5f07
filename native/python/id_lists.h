#pragma once

#include "python/convert.h"

namespace bitmill::python {

// Makes lists of ids. Creating an int costs more than encoding a token, so each is made once.
class IdLists {
 public:
  explicit IdLists(size_t vocab_size) : shared_(std::min<size_t>(vocab_size, 1 << 20)) {}

  nb::object make(std::span<const u32> ids) {
    if (ints_.empty()) make_ints();
    nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(ids.size())));
    for (size_t i = 0; i < ids.size(); ++i) {
      nb::object id = ids[i] < shared_ ? ints_[ids[i]] : checked(PyLong_FromLong(ids[i]));
      PyList_SET_ITEM(list.ptr(), i, id.release().ptr());
    }
    return list;
  }

 private:
  void make_ints() {
    std::vector<nb::object> ints(shared_);
    for (size_t id = 0; id < shared_; ++id) ints[id] = checked(PyLong_FromSize_t(id));
    ints_ = std::move(ints);
  }

  size_t shared_;
  std::vector<nb::object> ints_;
};

}  // namespace bitmill::python
