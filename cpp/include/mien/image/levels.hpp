// Brightens dim and faint images, before resizing rounds their faint gradients away.
#pragma once

#include <algorithm>
#include <cmath>

#include "mien/core/view.hpp"

namespace mien {

/// An image whose grey levels span most of their range: the image itself if they already do, else a stretched
/// copy.
class Levelled {
 public:
  explicit Levelled(GreyView image) : view_(image) {
    const auto [low, high] = range_of(image);
    if (high - low >= kWideEnough) return;
    const float gain = std::min(kMostGain, kTarget / std::max(high - low, 1));
    const float middle = (low + high) / 2.0f, half = gain * (high - low) / 2;
    // The middle level stays where it is, as far as there is room.
    // The scale and the offset are in sixteenths.
    const int scale = static_cast<int>(gain * 16);
    const int offset = static_cast<int>(16 * std::clamp(middle, half, 255 - half) - scale * middle);
    copy_ = GreyImage({image.width, image.height});
    view_ = copy_.view();
    for (int y = 0; y < image.height; ++y) {
      const uint8_t* in = image.row(y);
      uint8_t* out = copy_.row(y);
      for (int x = 0; x < image.width; ++x) {
        const int16_t level = static_cast<int16_t>(in[x] * scale + offset) >> 4;
        out[x] = static_cast<uint8_t>(std::min<int16_t>(std::max<int16_t>(level, 0), 255));
      }
    }
  }

  GreyView view() const { return view_; }

 private:
  static constexpr int kWideEnough = 128;
  /// With more gain, the noise of a blank wall would look like texture.
  static constexpr float kMostGain = 5, kTarget = 230;

  /// The least and the greatest level. Percentiles would clip a small object on a plain ground to black or
  /// white. The search ends once the range is wide enough.
  static std::pair<int, int> range_of(GreyView image) {
    uint8_t low = 255, high = 0;
    for (int y = 0; y < image.height && high - low < kWideEnough; ++y) {
      const uint8_t* row = image.row(y);
      for (int x = 0; x < image.width; ++x) low = std::min(low, row[x]), high = std::max(high, row[x]);
    }
    return {low, high};
  }

  GreyImage copy_;
  GreyView view_;
};

}  // namespace mien
