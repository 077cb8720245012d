// What the two kinds of cascade take and give.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "mien/image/pyramid.hpp"

namespace mien {

/// Whatever is unset comes from the model. Sizes are box widths.
struct DetectOptions {
  std::optional<double> min_size, max_size, scale_factor, min_score;
  bool group = true;
  int threads = 1;
  /// The rolls to search around, in degrees, anticlockwise.
  std::vector<double> angles = {0};
};

struct Detection {
  Box box;
  float score;
  float angle = 0;  ///< In degrees, anticlockwise, from -180 to 180.
};

/// The work of a scan. Skipped windows do not count; those rejected for low contrast count, with no features.
struct ScanCost {
  int64_t windows = 0, features = 0;

  void operator+=(ScanCost other) { windows += other.windows, features += other.features; }
};

struct SizeRange {
  double min_size, max_size, scale_factor;

  template <class Model>
  static SizeRange of(const Model& model, const DetectOptions& options) {
    for (const auto& size : {options.min_size, options.max_size}) {
      check_argument(size.value_or(1) > 0, "min_size and max_size must be positive, got ", size.value_or(1));
    }
    const SizeRange range{options.min_size.value_or(model.window.width), options.max_size.value_or(HUGE_VAL),
                          options.scale_factor.value_or(model.scale_factor)};
    check_argument(range.min_size <= range.max_size, "min_size ", range.min_size,
                   options.min_size ? "" : " (the model's window)", " is above max_size ", range.max_size);
    check_scale_factor(range.scale_factor);
    return range;
  }
};

}  // namespace mien
