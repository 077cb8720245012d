// Detection from end to end, with either kind of cascade, at any roll.
#pragma once

#include "mien/cascade/classic/clusters.hpp"
#include "mien/cascade/soft/classify.hpp"
#include "mien/cascade/soft/refine.hpp"
#include "mien/image/turn.hpp"

namespace mien {

inline constexpr size_t kMaxAngles = 360;

template <class Model>
std::vector<Detection> detect_turned(const Model& model, const ImageView& image, double degrees,
                                     const DetectOptions& options, ScanCost& cost) {
  if (degrees == 0) return detect_upright(model, image, options, cost);
  const TurnedImage turned(image, model.reads_colour, degrees / kDegreesPerRadian);
  std::vector<Detection> found;
  for (const auto& [box, score, angle] : detect_upright(model, turned.view, options, cost)) {
    const float u = static_cast<float>(box.x + box.width / 2), v = static_cast<float>(box.y + box.height / 2);
    const double x = turned.placement.x_of(u, v), y = turned.placement.y_of(u, v);
    if (x < 0 || y < 0 || x > image.width || y > image.height) continue;
    found.push_back({{x - box.width / 2, y - box.height / 2, box.width, box.height},
                     score,
                     static_cast<float>(std::remainder(angle + degrees, 360))});
  }
  return found;
}

/// Returns the best first. Model is Cascade or SoftCascade.
template <class Model>
std::vector<Detection> detect(const Model& model, const ImageView& image, const DetectOptions& options = {},
                              ScanCost* cost = nullptr) {
  check_image(image);
  const double min_score = options.min_score.value_or(default_min_score(model, options.group));
  check_argument(!std::isnan(min_score), "min_score must be a number, got NaN");
  check_argument(!options.angles.empty() && options.angles.size() <= kMaxAngles, "expected 1 to ", kMaxAngles,
                 " angles, got ", options.angles.size());
  for (double degrees : options.angles)
    check_argument(std::isfinite(degrees), "an angle must be finite, got ", degrees);
  ScanCost work;
  std::vector<Detection> found;
  for (double degrees : options.angles) {
    for (const auto& [box, score, angle] :
         detect_turned(model, image, std::remainder(degrees, 360), options, work)) {
      if (score >= min_score)
        found.push_back({turned_box(box, model.turns_boxes ? angle : degrees), score, angle});
    }
  }
  if (cost) *cost += work;
  std::stable_sort(found.begin(), found.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  if (options.group && options.angles.size() > 1)
    suppress(found, [](const Detection& each) { return each.box; }, on_one_object);
  return found;
}

}  // namespace mien
