#include "python/label_hashes.h"

#include <charconv>
#include <string_view>

#include "forest/label_hash.h"
#include "python/convert.h"

namespace bitmill::python {
namespace {

double hash_of_text(const char* text, Py_ssize_t size) {
  return forest::hash_label({reinterpret_cast<const u8*>(text), static_cast<size_t>(size)});
}

// Negative unless the label is bytes, a valid str, or an int of 64 bits that is not a bool.
double hash_of_object(PyObject* label) {
  Py_ssize_t size = 0;
  if (PyUnicode_Check(label)) {
    if (const char* text = PyUnicode_AsUTF8AndSize(label, &size)) return hash_of_text(text, size);
    PyErr_Clear();
  } else if (PyLong_CheckExact(label)) {
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(label, &overflow);
    char digits[24];
    size = std::to_chars(digits, std::end(digits), number).ptr - digits;
    if (!overflow) return hash_of_text(digits, size);
  } else if (PyBytes_Check(label)) {
    return hash_of_text(PyBytes_AsString(label), PyBytes_Size(label));
  }
  return -1;
}

bool hash_labels(const nb::list& labels, nb::handle hashes) {
  const HeldBuffer to(hashes, PyBUF_WRITABLE);
  const size_t room = to.len / sizeof(double);
  size_t count = 0;  // not the list's size, which another thread could change
  bool are_all_hashed = true;
  for (const nb::handle label : labels) {
    if (++count > room) break;
    are_all_hashed &= (static_cast<double*>(to.buf)[count - 1] = hash_of_object(label.ptr())) >= 0;
  }
  if (count != room) throw nb::value_error("the hashes do not fit the labels");
  return are_all_hashed;
}

// False if a cell is anything but a plain label where one is due, or else a float or a small int.
bool read_cell(PyObject* cell, bool is_label, double& to) {
  if (!cell) return false;
  if (is_label) return (to = hash_of_object(cell)) >= 0;
  if (PyFloat_Check(cell)) {
    to = PyFloat_AsDouble(cell);
    return true;
  }
  if (!PyLong_CheckExact(cell)) return false;
  int overflow = 0;
  to = static_cast<double>(PyLong_AsLongLongAndOverflow(cell, &overflow));
  return !overflow;
}

bool read_cells(nb::handle objects, const nb::bytes& is_label, nb::handle numbers) {
  const HeldBuffer from(objects, PyBUF_RECORDS_RO), to(numbers, PyBUF_WRITABLE);
  const size_t width = is_label.size();
  if (from.ndim != 2 || std::string_view(from.format) != "O" ||
      static_cast<size_t>(from.shape[1]) != width ||
      static_cast<size_t>(to.len) != from.shape[0] * width * sizeof(double)) {
    throw nb::value_error("the numbers do not fit the objects");
  }
  double* next = static_cast<double*>(to.buf);
  const char* const flags = is_label.c_str();
  for (Py_ssize_t row = 0; row < from.shape[0]; ++row) {
    const u8* cell = static_cast<const u8*>(from.buf) + row * from.strides[0];
    for (size_t at = 0; at < width; ++at, cell += from.strides[1]) {
      if (!read_cell(load<PyObject*>(cell), flags[at], *next++)) return false;
    }
  }
  return true;
}

}  // namespace

void bind_label_hashes(nb::module_& module) {
  module.def("hash_labels", &hash_labels);
  module.def("read_cells", &read_cells);
}

}  // namespace bitmill::python
