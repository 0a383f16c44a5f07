#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/simd/instruction_sets.h"
#include "python/convert.h"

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

}  // namespace
}  // namespace bitmill::python

NB_MODULE(_native, module) {
  using namespace bitmill::python;
  nb::set_leak_warnings(false);  // a tokenizer in a global outlives the interpreter, harmlessly
  nb::register_exception_translator(translate);
  module.def("instruction_sets", bitmill::instruction_sets);
  bind_builders(module);
  bind_corpus(module);
  bind_csv(module);
  bind_decoder(module);
  bind_encoder(module);
  bind_forest(module);
  bind_training(module);
}
