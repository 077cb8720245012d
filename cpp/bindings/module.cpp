#include "arrays.hpp"

PYBIND11_MODULE(_engine, module) {
  mien::python::bind_core(module);
  mien::python::bind_cascade(module);
  mien::python::bind_cascade_training(module);
  mien::python::bind_fern_training(module);
  mien::python::bind_shape(module);
  mien::python::bind_shape_training(module);
}
