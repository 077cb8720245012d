// Fitting from boxes that may be of another style than the landmarker was trained on.
#pragma once

#include "mien/find/shapes.hpp"

namespace mien {

/// The upright box in which the mean shape would span what `shape` spans.
inline Box box_around(const ShapeModel& model, const Points& shape, const Box& rough) {
  // Points in a row span nothing across it, so a side never falls below half of the rough one.
  const auto side = [&](double Point::* coordinate, int axis, double rough_length) {
    double low = HUGE_VAL, high = -HUGE_VAL;
    float mean_low = HUGE_VALF, mean_high = -HUGE_VALF;
    for (size_t i = 0; i < shape.size(); ++i) {
      low = std::min(low, shape[i].*coordinate), high = std::max(high, shape[i].*coordinate);
      mean_low = std::min(mean_low, model.mean[2 * i + axis]);
      mean_high = std::max(mean_high, model.mean[2 * i + axis]);
    }
    const double size = std::max((high - low) / (mean_high - mean_low + 1e-6f), rough_length / 2);
    return std::pair(low - mean_low * size, size);
  };
  const auto [x, width] = side(&Point::x, 0, rough.width);
  const auto [y, height] = side(&Point::y, 1, rough.height);
  return {x, y, width, height};
}

/// Redraws boxes in the model's own style: roughly by the usual difference, and then around a first fit.
inline void redraw_boxes(const ShapeModel& model, const ImageView& image, std::vector<Box>& boxes,
                         const BoxStyle& style, int threads) {
  if (&style == model.box_styles.own()) return;
  for (Box& box : boxes) box = restyle(box, style, *model.box_styles.own());
  const std::vector<Points> shapes = fit_once(model, image, boxes, threads);
  for (size_t i = 0; i < boxes.size(); ++i) boxes[i] = box_around(model, shapes[i], boxes[i]);
}

/// For each box, how far its fit moves when the box is redrawn around it, in widths of the new box.
inline std::vector<double> drifts_of(const ShapeModel& model, const ImageView& image, std::vector<Box> boxes,
                                     int threads) {
  const std::vector<Points> first = fit_once(model, image, boxes, threads);
  for (size_t i = 0; i < boxes.size(); ++i) boxes[i] = box_around(model, first[i], boxes[i]);
  const std::vector<Points> second = fit_once(model, image, boxes, threads);
  std::vector<double> drifts;
  for (size_t i = 0; i < boxes.size(); ++i)
    drifts.push_back(mean_distance(first[i], second[i]) / boxes[i].width);
  return drifts;
}

/// Tries each tall box both in the model's own style and in the taller one, and keeps the steadier reading.
inline void guess_tall_boxes(const ShapeModel& model, const ImageView& image, std::vector<Box>& boxes,
                             const TallBoxRule& rule, int threads) {
  constexpr double kMostRelativeAspect = 2;
  std::vector<Box*> tall;
  std::vector<Box> readings;  // Two for each tall box: as it is, and restyled.
  for (Box& box : boxes) {
    if (box.height <= rule.least_aspect * box.width) continue;
    tall.push_back(&box);
    readings.insert(readings.end(), {box, restyle(box, model.box_styles.tall(), *model.box_styles.own())});
  }
  if (tall.empty()) return;
  const std::vector<double> drifts = drifts_of(model, image, readings, threads);
  for (size_t i = 0; i < tall.size(); ++i) {
    const double aspect = tall[i]->height / tall[i]->width;
    const double odds = std::pow(std::min(aspect / rule.even_aspect, kMostRelativeAspect), rule.steepness);
    if (drifts[2 * i + 1] < odds * drifts[2 * i]) *tall[i] = readings[2 * i + 1];
  }
}

/// As `fit`, for boxes of the named style. With no name, a model that has a rule for tall boxes applies it.
inline std::vector<double> fit_restyled(const ShapeModel& model, const ImageView& image,
                                        Span<const Box> boxes, const std::optional<std::string>& box_style,
                                        const FitOptions& options = {}) {
  check_boxes(boxes);
  std::vector<Box> own(boxes.begin(), boxes.end());
  if (box_style) {
    redraw_boxes(model, image, own, model.box_styles.named(*box_style), options.threads);
  } else if (model.box_styles.tall_boxes && !options.initial) {
    guess_tall_boxes(model, image, own, *model.box_styles.tall_boxes, options.threads);
  }
  return fit(model, image, own, options);
}

}  // namespace mien
