#include <pybind11/pybind11.h>

namespace mien::python {

void bind_core(pybind11::module_& module);
void bind_geometry(pybind11::module_& module);
void bind_cascade(pybind11::module_& module);
void bind_cascade_training(pybind11::module_& module);
void bind_fern_training(pybind11::module_& module);
void bind_photo_set(pybind11::module_& module);
void bind_shape(pybind11::module_& module);
void bind_shape_training(pybind11::module_& module);
void bind_find(pybind11::module_& module);

}  // namespace mien::python

// The engine needs no GIL: models are immutable, each call has its own scratch memory, and the one global
// variable, the active instruction set, is atomic.
PYBIND11_MODULE(_engine, module, pybind11::mod_gil_not_used()) {
  mien::python::bind_core(module);
  mien::python::bind_geometry(module);
  mien::python::bind_cascade(module);
  mien::python::bind_cascade_training(module);
  mien::python::bind_fern_training(module);
  mien::python::bind_photo_set(module);
  mien::python::bind_shape(module);
  mien::python::bind_shape_training(module);
  mien::python::bind_find(module);
}
