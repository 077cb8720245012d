// An image with its halvings, so that shrinking it by any factor takes little time and aliases little.
#pragma once

#include <cmath>

#include "mien/image/resize.hpp"

#define MIEN_KERNEL "mien/image/octaves.inl"
#include "mien/core/each_target.inl"

namespace mien {

class Octaves {
 public:
  struct Octave {
    GreyView view;  ///< At least 2x2.
    float scale;    ///< Image pixels per pixel of the view.
  };

  Octaves() = default;

  /// Prepares for samples that are up to `widest_step` image pixels apart.
  Octaves(GreyView image, double widest_step) {
    if (image.width < 2 || image.height < 2) {
      image =
          copies_.emplace_back(resize(image, {std::max(image.width, 2), std::max(image.height, 2)})).view();
    }
    views_.push_back(image);
    for (; widest_step >= kWidestStep && image.width >= 4 && image.height >= 4; widest_step /= 2) {
      const GreyImage& half = copies_.emplace_back(Size{image.width / 2, image.height / 2});
      MIEN_DISPATCH(halve)(image, half.row(0));
      views_.push_back(image = half.view());
    }
  }

  Octave for_step(double step) const {
    size_t index = 0;
    for (; step >= kWidestStep && index + 1 < views_.size(); step /= 2) ++index;
    return {views_[index], static_cast<float>(1 << index)};
  }

 private:
  /// Bilinear samples that lie further apart than this skip too much.
  static constexpr double kWidestStep = 1.7;

  std::vector<GreyImage> copies_;
  std::vector<GreyView> views_;
};

}  // namespace mien
