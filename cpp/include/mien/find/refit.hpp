// Fitting from turned starts, and judging a fit by fitting it again.
#pragma once

#include "mien/find/shapes.hpp"

namespace mien {

/// A box of the landmarker's own style that is turned about its centre. Pixel centres are on integers.
struct TurnedBox {
  Point centre, size;
  ScaledRotation<double> rotation;
};

/// What the landmarker says about one object.
struct Landmarks {
  Points points;
  /// How far to trust the points, from 0 to 1.
  float confidence = NAN;
};

/// Fits each box, starting from the mean shape turned with it.
inline std::vector<Points> fit_turned(const ShapeModel& model, const ImageView& image,
                                      const std::vector<TurnedBox>& turned, int threads) {
  std::vector<Box> boxes;
  std::vector<double> starts;
  starts.reserve(turned.size() * model.mean.size());
  for (const auto& [centre, size, rotation] : turned) {
    boxes.push_back({centre.x + 0.5 - size.x / 2, centre.y + 0.5 - size.y / 2, size.x, size.y});
    for (Point point : centred_mean_shape(model, size)) {
      const Point start = centre + rotation(point);
      starts.push_back(start.x), starts.push_back(start.y);
    }
  }
  return fit_once(model, image, boxes, threads, starts.data());
}

/// The box, of the proportions of `size`, whose mean shape lies nearest to `shape`.
inline TurnedBox box_under(const ShapeModel& model, const Points& shape, Point size) {
  constexpr double kLeastScale = 1e-9;
  const Points mean = centred_mean_shape(model, size);
  const auto [turn, centre] =
      SimilarityFitter(coordinates_of(mean), mean.size()).similarity_to(coordinates_of(shape));
  const double scale = turn.scale() + kLeastScale;
  return {centre, scale * size, {turn.a / scale, turn.b / scale}};
}

/// The confidence in two fits of one object whose points lie `gap` box sizes apart on average.
inline float confidence_from_gap(double gap) {
  constexpr double kEvenGap = 0.03;  // Fits that lie this far apart are as often bad as good.
  const double ratio = gap / kEvenGap;
  return static_cast<float>(1 / (1 + ratio * ratio * ratio));
}

/// Fits again, from the mean shape laid over each of `shapes`. Where the image shows what the model knows,
/// the new points agree with the old, and elsewhere each fit goes its own way: that gives the confidence.
/// `sizes` are those of the model's own boxes, of which only the proportions matter.
inline std::vector<Landmarks> refit(const ShapeModel& model, const ImageView& image,
                                    const std::vector<Points>& shapes, Span<const Point> sizes, int threads) {
  std::vector<TurnedBox> boxes;
  for (size_t i = 0; i < shapes.size(); ++i) boxes.push_back(box_under(model, shapes[i], sizes[i]));
  std::vector<Points> again = fit_turned(model, image, boxes, threads);
  std::vector<Landmarks> results;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const double gap = mean_distance(again[i], shapes[i]) / std::sqrt(boxes[i].size.x * boxes[i].size.y);
    results.push_back({std::move(again[i]), confidence_from_gap(gap)});
  }
  return results;
}

/// Finds each shape near where it is expected in the next frame of a video.
inline std::vector<Landmarks> follow(const ShapeModel& model, const ImageView& image,
                                     std::vector<Points> expected, Span<const Point> sizes, int threads) {
  // The first fit's distance from its start is mostly motion, so the confidence takes a second one.
  std::vector<Landmarks> results = refit(model, image, expected, sizes, threads);
  for (size_t i = 0; i < results.size(); ++i) expected[i] = std::move(results[i].points);
  results = refit(model, image, expected, sizes, threads);
  for (size_t i = 0; i < results.size(); ++i)
    results[i].points = halfway(std::move(expected[i]), results[i].points);
  return results;
}

}  // namespace mien
