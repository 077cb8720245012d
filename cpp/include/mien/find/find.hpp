// The whole pipeline: from an image to boxes, angles, points and confidences.
#pragma once

#include <variant>

#include "mien/cascade/detect.hpp"
#include "mien/find/fit_detections.hpp"

namespace mien {

struct FindOptions : DetectOptions {
  /// Whose boxes the detector draws. By default the two models settle that between them.
  std::optional<std::string> box_style;
};

/// All that is known of one object. Without a landmarker it has no points, and its confidence is NaN.
struct FoundObject : Detection, Landmarks {};

/// Takes the place of a detector where the whole image is the box.
struct WholeImage {};

/// Returns the best first. Detector is Cascade, SoftCascade, AnyCascade or WholeImage. `landmarker` may be
/// null.
template <class Detector>
std::vector<FoundObject> find_objects(const Detector& detector, const ShapeModel* landmarker,
                                      const ImageView& image, const FindOptions& options = {}) {
  const Container* container = nullptr;
  std::vector<Detection> found;
  if constexpr (std::is_same_v<Detector, WholeImage>) {
    Detection& whole = found.emplace_back();
    whole.box = box_of({0, 0, image.width, image.height}), whole.score = 1;
  } else {
    found = detect(detector, image, options);
    container = &detector.container;
  }
  // Python holds boxes in single precision, and fitting those again should give the same points.
  for (Detection& each : found) {
    for (double* value : {&each.box.x, &each.box.y, &each.box.width, &each.box.height})
      *value = static_cast<float>(*value);
  }
  std::vector<Landmarks> fits(found.size());
  if (landmarker) {
    const BoxStyle* style = choose_box_style(container, *landmarker, options.box_style);
    fits = fit_detections(*landmarker, image, found, style, options.threads);
  }
  std::vector<FoundObject> objects;
  for (size_t i = 0; i < found.size(); ++i) objects.push_back({found[i], std::move(fits[i])});
  return objects;
}

/// A detector of whichever kind a file holds.
struct AnyCascade {
  using Kinds = std::variant<Cascade, SoftCascade>;

  explicit AnyCascade(const Container& source)
      : cascade(source.text("kind") == SoftCascade::kKind ? Kinds(SoftCascade(source))
                                                          : Kinds(Cascade(source))) {}

  Kinds cascade;
};

inline std::vector<FoundObject> find_objects(const AnyCascade& detector, const ShapeModel* landmarker,
                                             const ImageView& image, const FindOptions& options = {}) {
  return std::visit([&](const auto& cascade) { return find_objects(cascade, landmarker, image, options); },
                    detector.cascade);
}

}  // namespace mien
