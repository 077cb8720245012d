// Brightens dim and faint images, before resizing rounds their faint gradients away.
#pragma once

#include <algorithm>
#include <cmath>

#include "mien/image/colour.hpp"

namespace mien {

/// An image whose grey levels span most of their range: the image itself if they already do, else a stretched
/// copy.
class Levelled {
 public:
  explicit Levelled(const ColourView& image) : view_(image) {
    const auto [low, high] = range_of(image.luma);
    if (high - low >= kWideEnough) return;
    const float gain = std::min(kMostGain, kTarget / std::max(high - low, 1));
    const float middle = (low + high) / 2.0f, half = gain * (high - low) / 2;
    // The middle level stays where it is, as far as there is room.
    // The scale and the offset are in sixteenths.
    const int scale = static_cast<int>(gain * 16);
    const int offset = static_cast<int>(16 * std::clamp(middle, half, 255 - half) - scale * middle);
    view_.luma = stretched(image.luma, scale, offset);
    for (int k = 0; k < 2 && image.has_colour(); ++k)
      view_.chroma[k] = stretched(image.chroma[k], scale, (16 - scale) * kNoChroma);
  }

  const ColourView& view() const { return view_; }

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

  GreyView stretched(GreyView plane, int scale, int offset) {
    const GreyImage& copy = copies_.emplace_back(Size{plane.width, plane.height});
    for (int y = 0; y < plane.height; ++y) {
      const uint8_t* in = plane.row(y);
      uint8_t* out = copy.row(y);
      for (int x = 0; x < plane.width; ++x) {
        const int16_t level = static_cast<int16_t>(in[x] * scale + offset) >> 4;
        out[x] = static_cast<uint8_t>(std::min<int16_t>(std::max<int16_t>(level, 0), 255));
      }
    }
    return copy.view();
  }

  std::vector<GreyImage> copies_;
  ColourView view_;
};

}  // namespace mien
