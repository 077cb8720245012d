// Changes of light, colour and view that make a new training sample of a patch.
#pragma once

#include "mien/cascade/soft/patch.hpp"

namespace mien {

/// Lengths are in sizes of the object, from its centre.
struct Variation {
  Distortion distortion;
  /// A level y from 0 to 255 becomes offset + gain (y + curve y (255 - y) / 256), plus noise of this
  /// deviation.
  float gain, curve, offset, noise;
  /// Chroma is multiplied by the saturation, and white gains twice the tint in Cb and in Cr.
  float saturation, tint[2];
  /// A rounded shape hides part of the patch, unless its radii are 0. It shows a nearby part of the photo,
  /// which is flattened to a plain level if that is 0 or more.
  float cover_centre[2], cover_radii[2], cover_level;
  /// How far the photo seems to reach to the left, top, right and bottom. Beyond, its edge repeats.
  float reach[4];
  float seed;  ///< A whole number, from which the noise and the cover's source are taken.
};

inline constexpr int kNoiseSeeds = 1 << 15;
inline constexpr int kNoiseDeviation = 32;

/// Roughly normal values, enough to start anywhere among the first kNoiseSeeds and cover a patch.
inline const std::vector<int8_t>& noise_table() {
  static const std::vector<int8_t> table = [] {
    std::vector<int8_t> values(kNoiseSeeds + kMaxWarpSide * kMaxWarpSide);
    uint64_t state = 1;
    for (int8_t& value : values) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      // Three values of 0 to 63 add up to a mean of about 95, with the deviation that is wanted.
      value = static_cast<int8_t>(int(state >> 58) + int(state >> 52 & 63) + int(state >> 46 & 63) - 95);
    }
    return values;
  }();
  return table;
}

}  // namespace mien

#define MIEN_KERNEL "mien/training/variation.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// Cuts patches with variations. One serves one thread.
class PatchCutter {
 public:
  explicit PatchCutter(const PatchGeometry& geometry) : geometry_(geometry), cover_(geometry.bytes()) {
    images_.push_back({0, geometry.luma_size(), 1});
    for (int k = 0; k < 2 && geometry.colour; ++k)
      images_.push_back({geometry.chroma_offset(k), geometry.chroma_size(), 0.5f});
  }

  void cut(const ColourOctaves& photo, const Pose& pose, const Variation& variation, uint8_t* patch) const {
    geometry_.cut(photo, pose, patch, variation.distortion);
    if (variation.cover_radii[0] > 0) {
      constexpr float kSizesAway = 2.5f;
      Pose elsewhere = pose;
      elsewhere.x += kSizesAway * pose.size * std::cos(variation.seed);
      elsewhere.y += kSizesAway * pose.size * std::sin(variation.seed);
      geometry_.cut(photo, elsewhere, cover_.data(), variation.distortion);
      for (const Image& image : images_) paint_cover(image, variation, patch);
    }
    for (const Image& image : images_) repeat_edges(image, variation, patch + image.offset);
    MIEN_DISPATCH(relight)(geometry_, variation, patch);
  }

 private:
  /// The luma of a patch, or one of its images of chroma.
  struct Image {
    int offset;
    Size size;
    float scale;
  };

  /// The column (axis 0) or row of a place, limited to 0 to `last`.
  int index_of(const Image& image, int axis, float place, int last) const {
    const float centre = static_cast<float>(axis ? geometry_.rows() : geometry_.columns());
    return static_cast<int>(
        std::clamp((centre + place * geometry_.object_pixels) * image.scale, 0.0f, 1.0f * last));
  }

  void paint_cover(const Image& image, const Variation& variation, uint8_t* patch) const {
    constexpr int kFlattening = 4;
    const auto [width, height] = image.size;
    const auto [x, y] = variation.cover_centre;
    const int top = index_of(image, 1, y - variation.cover_radii[1], height);
    const int bottom = index_of(image, 1, y + variation.cover_radii[1], height);
    const bool is_flat = image.offset == 0 && variation.cover_level >= 0;
    for (int row = top; row < bottom; ++row) {
      // The outline is between an ellipse and a rectangle.
      const float along = 2 * (row + 0.5f - top) / (bottom - top) - 1;
      const float half = variation.cover_radii[0] * std::sqrt(1 - along * along * along * along);
      const int start = image.offset + row * width;
      for (int i = start + index_of(image, 0, x - half, width);
           i < start + index_of(image, 0, x + half, width); ++i) {
        const int flat = static_cast<int>(variation.cover_level) + (cover_[i] - 128) / kFlattening;
        patch[i] = is_flat ? static_cast<uint8_t>(std::clamp(flat, 0, 255)) : cover_[i];
      }
    }
  }

  void repeat_edges(const Image& image, const Variation& variation, uint8_t* pixels) const {
    const auto [width, height] = image.size;
    const auto [to_left, to_top, to_right, to_bottom] = variation.reach;
    const int left = index_of(image, 0, -to_left, width - 1), right = index_of(image, 0, to_right, width - 1);
    const int top = index_of(image, 1, -to_top, height - 1),
              bottom = index_of(image, 1, to_bottom, height - 1);
    for (int y = top; y <= bottom && (left > 0 || right < width - 1); ++y) {
      uint8_t* row = pixels + y * width;
      std::memset(row, row[left], left);
      std::memset(row + right, row[right], width - right);
    }
    for (int y = 0; y < top; ++y) std::memcpy(pixels + y * width, pixels + top * width, width);
    for (int y = bottom + 1; y < height; ++y) std::memcpy(pixels + y * width, pixels + bottom * width, width);
  }

  const PatchGeometry& geometry_;
  Buffer<uint8_t> cover_;
  std::vector<Image> images_;
};

}  // namespace mien
