// Places a model's points in boxes.
#pragma once

#include <optional>

#include "mien/core/threads.hpp"
#include "mien/shape/sample.hpp"

namespace mien {

struct FitOptions {
  /// Fit from this many of the model's starting shapes and take each coordinate's median.
  std::optional<int> starts;
  /// Points in the image to start from instead, laid out as the result.
  const double* initial = nullptr;
  int threads = 1;
};

/// Sorts by insertion, which is quick for a few values and safe with NaN.
inline float median(float* values, int count) {
  for (int i = 1; i < count; ++i) {
    for (int j = i; j > 0 && values[j] < values[j - 1]; --j) std::swap(values[j], values[j - 1]);
  }
  return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

/// A fit reads most cache lines of a small box, a few in each level. Asking for all at once saves each level
/// the wait. This is always inlined, because GCC drops a call that only prefetches.
MIEN_INLINE void prefetch_box(const ImageView& image, Box box) {
  constexpr int kLineBytes = 64, kMostLines = 1500;
  const auto within = [](double value, int side) {
    return static_cast<int>(std::clamp(value, 0.0, side - 1.0));
  };
  const int left = within(box.x - box.width / 16, image.width),
            right = within(box.x + box.width * 17 / 16, image.width);
  const int top = within(box.y, image.height), bottom = within(box.y + box.height * 17 / 16, image.height);
  const ptrdiff_t bytes = (right - left) * image.bytes_per_pixel;
  if (bytes < 0 || (bottom - top) * (1.0 * bytes / kLineBytes + 1) > kMostLines) return;
  for (int y = top; y <= bottom; ++y) {
    for (ptrdiff_t at = 0; at < bytes + kLineBytes; at += kLineBytes)
      __builtin_prefetch(image.at(left, y) + std::min(at, bytes), 0, 2);
  }
}

}  // namespace mien

#define MIEN_KERNEL "mien/shape/walk.inl"
#include "mien/core/each_target.inl"
#define MIEN_KERNEL "mien/shape/forest.inl"
#include "mien/core/each_target.inl"
#define MIEN_KERNEL "mien/shape/fit.inl"
#include "mien/core/each_target.inl"

namespace mien {

inline void check_boxes(Span<const Box> boxes) {
  for (size_t i = 0; i < boxes.size(); ++i) {
    const auto& [x, y, width, height] = boxes[i];
    check_argument(std::isfinite(x + y + width + height) && width > 0 && height > 0, "box ", i, " is (", x,
                   ", ", y, ", ", width, ", ", height,
                   "), expected a finite x and y and a positive width and height");
  }
}

/// Returns x and y of each point of each box. Boxes may lie partly or wholly off the image.
inline std::vector<double> fit(const ShapeModel& model, const ImageView& image, Span<const Box> boxes,
                               const FitOptions& options = {}) {
  check_image(image);
  check_boxes(boxes);
  const int starts = options.starts.value_or(model.default_starts);
  check_argument(starts >= 1 && starts <= model.start_count(), "starts must be 1 to ", model.start_count(),
                 " for this model, got ", starts);
  std::vector<double> points(boxes.size() * model.mean.size());
  for (size_t i = 0; options.initial && i < points.size(); ++i) {
    check_argument(std::isfinite(options.initial[i]), "the initial points of box ", i / model.mean.size(),
                   " are not finite");
  }
  constexpr double kFitsWorthAThread = 3;
  const auto fit_boxes = MIEN_DISPATCH(fit_boxes);
  share_tasks(boxes.size(), threads_for(1.0 * boxes.size() * starts, kFitsWorthAThread, options.threads),
              [&](TaskQueue& queue) { fit_boxes(model, image, boxes, options, queue, points.data()); });
  return points;
}

}  // namespace mien
