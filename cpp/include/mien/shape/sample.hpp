// Shape-indexed pixels. Training and fitting both read images through here.
#pragma once

#include "mien/shape/model.hpp"

namespace mien {

/// Where the square from 0 to 1 of unit coordinates lies in the image.
struct UnitSquare {
  double x, y, width, height;

  static UnitSquare of(Box box, double inset) {
    return {box.x + (inset - 1) / 2, box.y + (inset - 1) / 2, box.width - inset, box.height - inset};
  }

  template <class Real>
  void to_image(const float* shape, int points, Real* out) const {
    for (int i = 0; i < 2 * points; i += 2) {
      out[i] = static_cast<Real>(x + shape[i] * width);
      out[i + 1] = static_cast<Real>(y + shape[i + 1] * height);
    }
  }

  template <class Real>
  void to_unit(const Real* in, int points, float* shape) const {
    for (int i = 0; i < 2 * points; i += 2) {
      shape[i] = width ? static_cast<float>((in[i] - x) / width) : 0;
      shape[i + 1] = height ? static_cast<float>((in[i + 1] - y) / height) : 0;
    }
  }
};

}  // namespace mien

#define MIEN_KERNEL "mien/shape/sample.inl"
#include "mien/core/each_target.inl"
