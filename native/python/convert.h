// Conversions between Python's objects and the kernels' plain memory.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <vector>

#include "core/buffer.h"
#include "core/image.h"

namespace bitmill::python {

namespace nb = nanobind;

template <class T>
using ArrayIn = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> view(const ArrayIn<T>& array) {
  return {array.data(), array.size()};
}

// An array's memory, through the buffer protocol, which takes a fraction of nb::ndarray's time.
class HeldBuffer : public Py_buffer {
 public:
  HeldBuffer(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), this, flags) < 0) nb::raise_python_error();
  }
  HeldBuffer(const HeldBuffer&) = delete;
  ~HeldBuffer() { PyBuffer_Release(this); }
};

// Takes ownership of a new reference from the C API, or raises the pending error if it is null.
inline nb::object checked(PyObject* result) {
  if (!result) nb::raise_python_error();
  return nb::steal(result);
}

inline bool flag(nb::handle value, const char* name) {
  if (value.ptr() == Py_True || value.ptr() == Py_False) return value.ptr() == Py_True;
  if (!PyNumber_Check(value.ptr())) {
    nb::raise_type_error("%s must be True or False, not %s", name, Py_TYPE(value.ptr())->tp_name);
  }
  return static_cast<bool>(nb::bool_(value));
}

// Hands a Buffer or vector over to NumPy without copying.
template <class Container>
nb::object to_array(Container values) {
  using T = std::remove_pointer_t<decltype(values.data())>;
  auto* owned = new Container(std::move(values));
  const nb::capsule owner(owned, [](void* held) noexcept { delete static_cast<Container*>(held); });
  return nb::ndarray<nb::numpy, T, nb::ndim<1>>(owned->data(), {owned->size()}, owner).cast();
}

// An Image over a dict of arrays, which it keeps alive.
class HeldImage {
 public:
  explicit HeldImage(const nb::dict& arrays) {
    for (const auto [name, value] : arrays) {
      const auto& array =
          held_.emplace_back(nb::cast<nb::ndarray<nb::ro, nb::c_contig>>(value, false));
      image_.add(nb::cast<const char*>(name),
                 {static_cast<const u8*>(array.data()), array.nbytes()}, array.itemsize());
    }
  }

  const Image& operator*() const { return image_; }

 private:
  std::vector<nb::ndarray<nb::ro, nb::c_contig>> held_;
  Image image_;
};

void bind_builders(nb::module_& module);
void bind_corpus(nb::module_& module);
void bind_csv(nb::module_& module);
void bind_decoder(nb::module_& module);
void bind_encoder(nb::module_& module);
void bind_forest(nb::module_& module);
void bind_training(nb::module_& module);
void bind_unigram(nb::module_& module);

}  // namespace bitmill::python
