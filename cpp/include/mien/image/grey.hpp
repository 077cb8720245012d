#pragma once

#include "mien/core/target.hpp"
#include "mien/core/threads.hpp"
#include "mien/core/view.hpp"

namespace mien {

enum class GreyFormula {
  luma,  ///< Rec. 601 in 15 bits, as OpenCV
  mean,  ///< floor((R + G + B) / 3), as dlib
};

/// grey = (red R + green G + blue B + rounding) >> 15
struct GreyWeights {
  int32_t red, green, blue, rounding;

  constexpr GreyWeights(int r, int g, int b, int offset) : red(r), green(g), blue(b), rounding(offset) {}
  explicit constexpr GreyWeights(GreyFormula formula)
      : red(formula == GreyFormula::luma ? 9798 : 10923),
        green(formula == GreyFormula::luma ? 19235 : 10923),
        blue(formula == GreyFormula::luma ? 3735 : 10923),
        rounding(formula == GreyFormula::luma ? 16384 : 0) {}

  uint8_t operator()(const uint8_t* pixel, ptrdiff_t bytes_per_channel) const {
    return static_cast<uint8_t>((red * pixel[0] + green * pixel[bytes_per_channel] +
                                 blue * pixel[2 * bytes_per_channel] + rounding) >>
                                15);
  }
};

}  // namespace mien

#define MIEN_KERNEL "mien/image/grey.inl"
#include "mien/core/each_target.inl"

namespace mien {

inline GreyImage to_grey(const ImageView& image, GreyFormula formula, int threads = 1) {
  check_image(image);
  GreyImage grey({image.width, image.height});
  const auto convert_row = MIEN_DISPATCH(convert_row_to_grey);
  constexpr int band = 64;
  threads = threads_for(1.0 * image.width * image.height, 1e6, threads);
  parallel_for(ceil_div(image.height, band), threads, [&](size_t index) {
    const int first = static_cast<int>(index) * band;
    for (int y = first; y < std::min(first + band, image.height); ++y) {
      convert_row(image, y, GreyWeights(formula), grey.row(y));
    }
  });
  return grey;
}

/// A grey view of any image: the image itself where possible, else a converted copy.
class AsGrey {
 public:
  AsGrey(const ImageView& image, GreyFormula formula, int threads = 1)
      : view_{image.pixels, image.width, image.height, image.bytes_per_row} {
    check_image(image);
    if (image.bytes_per_channel == 0 && image.bytes_per_pixel == 1) return;
    copy_ = to_grey(image, formula, threads);
    view_ = copy_.view();
  }

  GreyView view() const { return view_; }

 private:
  GreyImage copy_;
  GreyView view_;
};

}  // namespace mien
