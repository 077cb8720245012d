// Turning a whole image, to search it for objects at another roll.
#pragma once

#include "mien/image/colour.hpp"
#include "mien/image/warp.hpp"

namespace mien {

/// An image turned clockwise, on a canvas that holds all of it.
class TurnedImage {
 public:
  /// Unless `colour` is wanted, the result is grey.
  TurnedImage(const ImageView& image, bool colour, double radians) {
    constexpr double kMostPixels = 1 << 30;
    const double cosine = std::fabs(std::cos(radians)), sine = std::fabs(std::sin(radians));
    const double width = std::round(image.width * cosine + image.height * sine),
                 height = std::round(image.width * sine + image.height * cosine);
    check_image_size(width * height <= kMostPixels && std::max(width, height) <= kMaxImageSide, "a ",
                     image.width, "x", image.height, " image is too long to turn");
    const Size size{static_cast<int>(width), static_cast<int>(height)};
    placement = Placement::of(image.width / 2.0, image.height / 2.0, 1, radians)
                    .from(-0.5f * size.width, -0.5f * size.height);
    Team alone;
    const AsColour upright(image, colour, alone);
    luma_ = sample(upright.view().luma, placement, size);
    view = luma_.view();
    if (!upright.view().has_colour()) return;
    const Size half{ceil_div(size.width, 2), ceil_div(size.height, 2)};
    for (int k = 0; k < 2; ++k) chroma_[k] = sample(upright.view().chroma[k], placement.in_chroma(), half);
    view.chroma = {chroma_[0].row(0), chroma_[1].row(0), half.width};
  }

  ImageView view;
  Placement placement;  ///< From the canvas to the image.

 private:
  static GreyImage sample(GreyView plane, Placement corner, Size size) {
    GreyImage canvas(size);
    warp_in_tiles(Octaves(plane, 1), corner, size, canvas.row(0));
    return canvas;
  }

  GreyImage luma_, chroma_[2];
};

}  // namespace mien
