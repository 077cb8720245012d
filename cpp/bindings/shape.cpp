#include "arrays.hpp"
#include "mien/shape/dlib_format.hpp"
#include "mien/shape/dlib_writer.hpp"
#include "mien/shape/fit.hpp"

namespace mien::python {
namespace {

py::array fit_points(const ShapeModel& model, const py::array& image, const Dense<double>& boxes,
                     const std::optional<Dense<double>>& initial, std::optional<int> starts, int threads) {
  const ImageView view = image_view(image);
  const Span<const Box> rows = records<Box>(boxes);
  check_argument(!initial || size_t(initial->size()) == rows.size() * model.mean.size(),
                 "initial has the wrong size");
  const FitOptions options{starts, initial ? initial->data() : nullptr, threads};
  return to_array(without_gil([&] { return fit(model, view, rows, options); }),
                  {py::ssize_t(rows.size()), model.points(), 2});
}

py::dict read_dlib(const Dense<uint8_t>& bytes) {
  const Span<const uint8_t> source(bytes.data(), bytes.size());
  DlibArrays model = without_gil([&] { return DlibReader(source).read(); });
  return py::dict(
      "mean_shape"_a = to_array(std::move(model.mean_shape)), "levels"_a = to_array(std::move(model.levels)),
      "anchors"_a = to_array(std::move(model.anchors)), "offsets"_a = to_array(std::move(model.offsets)),
      "splits"_a = to_array(std::move(model.splits)), "leaves"_a = to_array(std::move(model.leaves)));
}

}  // namespace

void bind_shape(py::module_& module) {
  py::class_<ShapeModel>(module, "ShapeModel")
      .def(py::init<Container>(), py::call_guard<py::gil_scoped_release>())
      .def("fit", fit_points)
      .def("check_box_style",
           [](const ShapeModel& model, const std::string& name) { model.box_styles.named(name); })
      .def_property_readonly("tolerates_reduction",
                             [](const ShapeModel& model) { return model.box_styles.tolerates_reduction; })
      .def("to_dlib", [](const ShapeModel& model) {
        return to_array(without_gil([&] { return DlibWriter().write(model); }));
      });
  module.def("read_dlib", read_dlib);
}

}  // namespace mien::python
