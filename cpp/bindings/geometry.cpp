#include "arrays.hpp"

#include <pybind11/complex.h>

#include "mien/geometry/overlap.hpp"
#include "mien/geometry/similarity.hpp"

namespace mien::python {
namespace {

using Complex = std::complex<double>;

/// The (N, M) table of `measure` for each box of `first` with each of `second`.
template <auto measure>
py::array for_all_pairs(const Dense<double>& first, const Dense<double>& second) {
  const Span<const Box> rows = records<Box>(first), columns = records<Box>(second);
  py::array_t<decltype(measure(Box(), Box()))> table(
      Shape{py::ssize_t(rows.size()), py::ssize_t(columns.size())});
  auto* cell = table.mutable_data();
  for (const Box& row : rows) {
    for (const Box& column : columns) *cell++ = measure(row, column);
  }
  return table;
}

py::array fit_similarity(const Dense<Complex>& source, const Dense<Complex>& targets) {
  Shape shape(targets.shape(), targets.shape() + targets.ndim());
  check_argument(source.ndim() == 1 && source.size() > 0 && !shape.empty() && shape.back() == source.size(),
                 "expected a source of shape (P,) and targets of shape (..., P)");
  shape.back() = 2;
  py::array_t<Complex> similarities(shape);
  Complex* out = similarities.mutable_data();
  const SimilarityFitter fitter(reinterpret_cast<const double*>(source.data()), source.size());
  for (py::ssize_t first = 0; first < targets.size(); first += source.size()) {
    const auto [turn, shift] = fitter.similarity_to(reinterpret_cast<const double*>(targets.data() + first));
    *out++ = {turn.a, turn.b};
    *out++ = {shift.x, shift.y};
  }
  return similarities;
}

}  // namespace

void bind_geometry(py::module_& module) {
  module.def("overlaps", for_all_pairs<overlap_over_union>);
  module.def("shared_areas", for_all_pairs<shared_area>);
  module.def("are_nested", for_all_pairs<are_nested>);
  module.def("fit_similarity", fit_similarity);
}

}  // namespace mien::python
