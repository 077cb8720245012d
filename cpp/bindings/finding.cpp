#include <pybind11/complex.h>

#include "arrays.hpp"
#include "mien/find/find.hpp"

// These take most of the time to compile, and cascade.cpp already has them.
namespace mien {
extern template std::vector<Detection> detect(const Cascade&, const ImageView&, const DetectOptions&,
                                              ScanCost*);
extern template std::vector<Detection> detect(const SoftCascade&, const ImageView&, const DetectOptions&,
                                              ScanCost*);
}  // namespace mien

namespace mien::python {
namespace {

using Complex = std::complex<double>;
using CascadePointer = std::variant<const Cascade*, const SoftCascade*>;
using StyleName = std::optional<std::string>;

template <class Real>
void append(std::vector<Real>& coordinates, const Points& points) {
  for (const auto& [x, y] : points) coordinates.push_back(Real(x)), coordinates.push_back(Real(y));
}

Points as_points(const Complex* values, size_t count) {
  Points points;
  points.reserve(count);
  for (Complex value : Span<const Complex>(values, count)) points.push_back({value.real(), value.imag()});
  return points;
}

/// The keys are the fields of Python's `Faces`.
py::dict as_fields(const std::vector<FoundObject>& objects, int point_count) {
  std::vector<float> boxes, scores, angles, points, confidences;
  for (const FoundObject& object : objects) {
    append(boxes, {{object.box.x, object.box.y}, {object.box.width, object.box.height}});
    scores.push_back(object.score);
    angles.push_back(object.angle);
    append(points, object.points);
    confidences.push_back(object.confidence);
  }
  const auto count = py::ssize_t(objects.size());
  return py::dict("boxes"_a = to_array(std::move(boxes), {count, 4}),
                  "scores"_a = to_array(std::move(scores)), "angles"_a = to_array(std::move(angles)),
                  "points"_a = to_array(std::move(points), {count, point_count, 2}),
                  "confidences"_a = to_array(std::move(confidences)));
}

py::dict find(std::optional<CascadePointer> detector, const ShapeModel* landmarker, const py::object& image,
              int threads, std::optional<double> min_size, std::optional<double> max_size,
              std::optional<double> scale_factor, std::optional<double> min_score, std::vector<double> angles,
              StyleName box_style) {
  const ImageView view = planar_or_packed_view(image);
  FindOptions options;
  options.min_size = min_size, options.max_size = max_size;
  options.scale_factor = scale_factor, options.min_score = min_score;
  options.angles = std::move(angles);
  options.box_style = std::move(box_style);
  options.threads = threads;
  const auto find_with = [&](const auto* cascade) {
    return find_objects(*cascade, landmarker, view, options);
  };
  const WholeImage whole;
  return as_fields(
      without_gil([&] { return detector ? std::visit(find_with, *detector) : find_with(&whole); }),
      landmarker ? landmarker->points() : 0);
}

py::array fit_from_style(const ShapeModel& model, const py::array& image, const Dense<double>& boxes,
                         const StyleName& box_style, const std::optional<Dense<double>>& initial,
                         std::optional<int> starts, int threads) {
  const ImageView view = image_view(image);
  const Span<const Box> rows = records<Box>(boxes);
  const Shape shape{py::ssize_t(rows.size()), model.points(), 2};
  if (initial) check_shape(*initial, shape, "initial");
  const FitOptions options{starts, initial ? initial->data() : nullptr, threads};
  const std::vector<double> points =
      without_gil([&] { return fit_restyled(model, view, rows, box_style, options); });
  return to_array(std::vector<float>(points.begin(), points.end()), shape);
}

/// The (N, P) complex points and the (N,) confidences.
std::pair<py::array, py::array> as_arrays(const std::vector<Landmarks>& fits, const ShapeModel& model) {
  std::vector<Complex> points;
  std::vector<float> confidences;
  for (const Landmarks& each : fits) {
    for (const auto& [x, y] : each.points) points.emplace_back(x, y);
    confidences.push_back(each.confidence);
  }
  return {to_array(std::move(points), {py::ssize_t(fits.size()), model.points()}),
          to_array(std::move(confidences))};
}

py::tuple fit_found(const Container* detector, const ShapeModel& model, const py::array& image,
                    const Dense<double>& boxes, const Dense<float>& angles, const StyleName& box_style,
                    int threads) {
  const ImageView view = image_view(image);
  const Span<const Box> rows = records<Box>(boxes);
  check_shape(angles, {py::ssize_t(rows.size())}, "angles");
  const BoxStyle* style = choose_box_style(detector, model, box_style);
  std::vector<Detection> found(rows.size());
  std::vector<Complex> sizes;
  for (size_t i = 0; i < rows.size(); ++i) {
    found[i].box = rows[i], found[i].angle = angles.data()[i];
    const Point size = own_box(model, found[i], style).size;
    sizes.emplace_back(size.x, size.y);
  }
  const auto [points, confidences] =
      as_arrays(without_gil([&] { return fit_detections(model, view, found, style, threads); }), model);
  return py::make_tuple(points, confidences, to_array(std::move(sizes)));
}

std::pair<py::array, py::array> follow_points(const ShapeModel& model, const py::array& image,
                                              const Dense<Complex>& expected, const Dense<Complex>& box_sizes,
                                              int threads) {
  const ImageView view = image_view(image);
  check_shape(expected, {box_sizes.size(), model.points()}, "expected");
  const Points sizes = as_points(box_sizes.data(), box_sizes.size());
  std::vector<Points> shapes;
  for (py::ssize_t i = 0; i < box_sizes.size(); ++i)
    shapes.push_back(as_points(expected.data(i), model.points()));
  return as_arrays(without_gil([&] { return follow(model, view, std::move(shapes), sizes, threads); }),
                   model);
}

py::array restyle_boxes(const Dense<double>& boxes, std::array<double, 5> from, std::array<double, 5> to) {
  const auto style_of = [](const std::array<double, 5>& row) {
    const auto [shift_x, shift_y, scale_x, scale_y, is_steady] = row;
    return BoxStyle{{shift_x, shift_y}, {scale_x, scale_y}, is_steady};
  };
  std::vector<double> restyled;
  for (const Box& box : records<Box>(boxes)) {
    const auto [x, y, width, height] = restyle(box, style_of(from), style_of(to));
    restyled.insert(restyled.end(), {x, y, width, height});
  }
  return to_array(std::move(restyled), {boxes.size() / 4, 4});
}

}  // namespace

void bind_find(py::module_& module) {
  module.def("find_objects", find);
  module.def("fit_restyled", fit_from_style);
  module.def("fit_detections", fit_found);
  module.def("follow", follow_points);
  module.def("restyle", restyle_boxes);
  module.def("is_imported", is_imported);
}

}  // namespace mien::python
