// Shapes in the image, with a vector of points for each object.
#pragma once

#include "mien/shape/fit.hpp"

namespace mien {

/// Pixel centres are on integers.
using Points = std::vector<Point>;

inline const double* coordinates_of(const Points& points) { return &points.data()->x; }

/// Cuts coordinates, laid out as the result of `fit`, into a shape for each object.
inline std::vector<Points> split_shapes(Span<const double> coordinates, size_t points) {
  std::vector<Points> shapes(coordinates.size() / (2 * points), Points(points));
  const double* next = coordinates.data();
  for (Points& shape : shapes) {
    for (Point& point : shape) point.x = *next++, point.y = *next++;
  }
  return shapes;
}

/// Fits each box from one start: the mean shape, or else `initial`.
inline std::vector<Points> fit_once(const ShapeModel& model, const ImageView& image, Span<const Box> boxes,
                                    int threads, const double* initial = nullptr) {
  const std::vector<double> fitted = fit(model, image, boxes, FitOptions{1, initial, threads});
  return split_shapes(fitted, model.points());
}

inline double mean_distance(const Points& first, const Points& second) {
  double total = 0;
  for (size_t i = 0; i < first.size(); ++i) total += length(first[i] - second[i]);
  return total / static_cast<double>(first.size());
}

inline Points halfway(Points first, const Points& second) {
  for (size_t i = 0; i < first.size(); ++i) first[i] = 0.5 * (first[i] + second[i]);
  return first;
}

/// The mean shape in a box of this width and height, whose centre is the origin.
inline Points centred_mean_shape(const ShapeModel& model, Point size) {
  Points shape(model.points());
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = {(model.mean[2 * i] - 0.5f) * size.x, (model.mean[2 * i + 1] - 0.5f) * size.y};
  return shape;
}

}  // namespace mien
