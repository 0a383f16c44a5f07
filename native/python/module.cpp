#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/simd/instruction_sets.h"
#include "python/convert.h"
#include "python/fast_methods.h"
#include "python/free_threading.h"
#include "python/id_lists.h"

namespace bitmill::python {
namespace {

void raise_as(const char* name, const std::exception& error) {
  PyErr_SetString(nb::module_::import_("bitmill.errors").attr(name).ptr(), error.what());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FormatError& error) {
    raise_as("FormatError", error);
  } catch (const InputError& error) {
    raise_as("InputError", error);
  } catch (const LimitError& error) {
    raise_as("LimitError", error);
  }
}

// A nanobind function that throws the current exception again, so that nanobind translates it. It
// is made only once, since without a GIL no such function is ever freed.
PyObject* rethrow;

nb::object for_all_threads(nb::handle object) {
  if (!kFreeThreaded) return nb::borrow(object);
  if (u32 number = 0; PyLong_CheckExact(object.ptr()) && nb::try_cast(object, number))
    return shared_int(number);
  defer_counting(object.ptr());
  return nb::borrow(object);
}

}  // namespace

PyObject* set_python_error() { return PyObject_CallNoArgs(rethrow); }

}  // namespace bitmill::python

NB_MODULE(_native, module) {
  using namespace bitmill::python;
  nb::set_leak_warnings(false);  // a tokenizer in a global outlives the interpreter, harmlessly
  nb::register_exception_translator(translate);
  rethrow = nb::cpp_function([] { throw; }).release().ptr();
  module.def("for_all_threads", for_all_threads);
  module.def("instruction_sets", bitmill::instruction_sets);
  bind_builders(module);
  bind_corpus(module);
  bind_csv(module);
  bind_decoder(module);
  bind_encoder(module);
  bind_forest(module);
  bind_training(module);
  bind_unigram(module);
}
