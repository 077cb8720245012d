// Which scales a scan visits. The arithmetic is OpenCV's, down to its single-precision products.
#pragma once

#include <algorithm>
#include <climits>
#include <cmath>
#include <vector>

#include "mien/core/view.hpp"

namespace mien {

inline constexpr double kMinScaleFactor = 1.001;

inline void check_scale_factor(double factor) {
  check_argument(factor >= kMinScaleFactor && std::isfinite(factor), "the scale factor must be at least ",
                 kMinScaleFactor, ", got ", factor);
}

inline void check_least_width(double width, Size window) {
  check_argument(width >= ceil_div(window.width, 4), "the smallest size must be at least ",
                 ceil_div(window.width, 4), ", a quarter of the model's window, got ", width);
}

template <class Real>
int round_half_even(Real value) {
  return static_cast<int>(std::lrint(value));
}

struct PyramidLevel {
  float scale;  ///< Image pixels per level pixel.
  Size size;    ///< Of the resized image.
  Size box;     ///< Of the window, in the image.

  PyramidLevel(Size image, Size window, float level_scale)
      : scale(level_scale),
        size{round_half_even(image.width / scale), round_half_even(image.height / scale)},
        box{round_half_even(window.width * scale), round_half_even(window.height * scale)} {}

  Rect to_image(int x, int y) const {
    return {round_half_even(x * scale), round_half_even(y * scale), box.width, box.height};
  }
};

struct PyramidOptions {
  double scale_factor = 1.1;
  Size min_box = {0, 0};
  Size max_box = {INT_MAX, INT_MAX};
  /// Whether a min_box narrower than the window enlarges the image.
  bool upsample = true;
  /// When no power of the factor gives a box within the limits, OpenCV takes the one nearest to min_box,
  /// whatever its size. Otherwise min_box's own width is scanned.
  bool nearest_if_none = false;
};

inline std::vector<PyramidLevel> plan_pyramid(Size image, Size window, const PyramidOptions& options) {
  const Size low = options.min_box, high = options.max_box;
  const double factor = options.scale_factor;
  check_scale_factor(factor);
  const auto fits_image = [&](double scale) {
    return std::nearbyint(window.width * scale) <= image.width &&
           std::nearbyint(window.height * scale) <= image.height;
  };
  const auto within_limits = [&](const PyramidLevel& level) {
    const Size box = level.box;
    return box.width >= low.width && box.height >= low.height && box.width <= high.width &&
           box.height <= high.height;
  };

  std::vector<PyramidLevel> all, kept;
  if (options.upsample && low.width > 0) {
    check_least_width(low.width, window);
    for (double scale = 1 / factor; window.width * scale >= low.width - 0.5; scale /= factor) {
      if (fits_image(scale)) all.emplace_back(image, window, static_cast<float>(scale));
    }
    std::reverse(all.begin(), all.end());
  }
  for (double scale = 1; fits_image(scale); scale *= factor)
    all.emplace_back(image, window, static_cast<float>(scale));
  std::copy_if(all.begin(), all.end(), std::back_inserter(kept), within_limits);
  if (!kept.empty()) return kept;

  if (options.nearest_if_none) {
    const auto distance = [&](const PyramidLevel& level) {
      const double dx = 1.0 * level.box.width - low.width, dy = 1.0 * level.box.height - low.height;
      return dx * dx + dy * dy;
    };
    const auto nearest =
        std::min_element(all.begin(), all.end(), [&](auto& a, auto& b) { return distance(a) < distance(b); });
    if (nearest != all.end()) kept.push_back(*nearest);
  } else if (const double scale = 1.0 * low.width / window.width; scale > 0 && fits_image(scale)) {
    const PyramidLevel level(image, window, static_cast<float>(scale));
    if (within_limits(level) && (options.upsample || scale >= 1)) kept.push_back(level);
  }
  return kept;
}

}  // namespace mien
