// Placing a landmarker's points on a detector's results.
#pragma once

#include "mien/cascade/detection.hpp"
#include "mien/find/refit.hpp"
#include "mien/find/restyle.hpp"

namespace mien {

/// A landmarker copes with this many degrees of roll by itself, and better than from a detector's estimate.
inline constexpr float kToleratedRoll = 8;

/// Whether a model comes from another library, whose results it should reproduce.
inline bool is_imported(const Container& model) { return !optional_text(model, "imported_from").empty(); }

/// The style in which `landmarker` reads the boxes of `detector`, unless the caller has `asked` for one.
/// Null means as they are. `detector` may be null too.
inline const BoxStyle* choose_box_style(const Container* detector, const ShapeModel& landmarker,
                                        const std::optional<std::string>& asked) {
  if (asked) return &landmarker.box_styles.named(*asked);
  // An imported landmarker gets the boxes that its source would get: it may have been trained on them.
  if (!detector || is_imported(landmarker.container)) return nullptr;
  const std::string_view name = optional_text(*detector, "box_style");
  // An imported detector does not say what it finds, but the landmarker may know how that library's detectors
  // box the landmarker's own object.
  return landmarker.box_styles.find(name.empty() ? optional_text(*detector, "imported_from") : name);
}

/// The rotation by an angle that is anticlockwise as the image is seen.
inline ScaledRotation<double> rotation_by(double degrees) {
  constexpr double kRadiansPerDegree = 3.14159265358979323846 / 180;
  return {std::cos(degrees * kRadiansPerDegree), -std::sin(degrees * kRadiansPerDegree)};
}

/// The landmarker's own box for a detection, turned by as much of its roll as the landmarker needs help with.
/// `style` is that of the detection's box, or null if that is the landmarker's own.
inline TurnedBox own_box(const ShapeModel& model, const Detection& found, const BoxStyle* style) {
  const Box& box = found.box;
  const bool is_near_upright = std::fabs(found.angle) < 45,
             is_sideways = std::fabs(std::fabs(found.angle) - 90) < 45;
  const float tolerated = is_near_upright ? std::clamp(found.angle, -kToleratedRoll, kToleratedRoll) : 0;
  const ScaledRotation<double> rotation = rotation_by(found.angle - tolerated);
  const Point centre{box.x + box.width / 2 - 0.5, box.y + box.height / 2 - 0.5};
  if (!style)
    return {centre, is_sideways ? Point{box.height, box.width} : Point{box.width, box.height}, rotation};
  // A detection's box is upright, and has the diagonal that it would have without the roll.
  const double side = length({box.width, box.height}) / length(style->scale);
  const BoxStyle& own = *model.box_styles.own();
  return {centre + rotation_by(found.angle)(side * (own.shift - style->shift)), side * own.scale, rotation};
}

/// Fits each detection twice, and judges it by how well the two fits agree. `style` is as in `own_box`.
inline std::vector<Landmarks> fit_detections(const ShapeModel& model, const ImageView& image,
                                             Span<const Detection> found, const BoxStyle* style,
                                             int threads) {
  if (found.empty()) return {};
  const bool is_steady = style && style->is_steady != 0;
  const auto is_rolled = [](const Detection& each) { return std::fabs(each.angle) > kToleratedRoll; };
  std::vector<Points> first;
  std::vector<Point> sizes;
  if (is_steady || std::any_of(found.begin(), found.end(), is_rolled)) {
    std::vector<TurnedBox> boxes;
    for (const Detection& each : found) sizes.push_back(boxes.emplace_back(own_box(model, each, style)).size);
    first = fit_turned(model, image, boxes, threads);
  } else {
    std::vector<Box> boxes;
    for (const Detection& each : found) {
      const Box rough = style ? restyle(each.box, *style, *model.box_styles.own()) : each.box;
      sizes.push_back({rough.width, rough.height});
      boxes.push_back(each.box);
    }
    if (style) redraw_boxes(model, image, boxes, *style, threads);
    const std::vector<double> fitted = fit(model, image, boxes, {{}, nullptr, threads});
    first = split_shapes(fitted, model.points());
  }
  std::vector<Landmarks> results = refit(model, image, first, sizes, threads);
  // From other boxes the points stay those of the first fit, which for an imported model are its source's.
  for (size_t i = 0; i < results.size(); ++i)
    results[i].points = is_steady ? halfway(std::move(first[i]), results[i].points) : std::move(first[i]);
  return results;
}

}  // namespace mien
