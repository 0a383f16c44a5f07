#include "python/label_hashes.h"

#include <charconv>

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
  if (static_cast<size_t>(to.len) != labels.size() * sizeof(double))
    throw nb::value_error("the hashes do not fit the labels");
  bool are_all_hashed = true;
  double* next = static_cast<double*>(to.buf);
  for (const nb::handle label : labels) are_all_hashed &= (*next++ = hash_of_object(label.ptr())) >= 0;
  return are_all_hashed;
}

}  // namespace

void bind_label_hashes(nb::module_& module) { module.def("hash_labels", &hash_labels); }

}  // namespace bitmill::python
