// Bilinear sampling along a shifted, scaled and turned grid. Places off the image take the nearest pixel on
// it.
#pragma once

#include "mien/image/octaves.hpp"
#include "mien/image/pyramid.hpp"

namespace mien {

/// Takes (u, v) to (x + xu u + xv v, y + yu u + yv v), with pixel edges on integers.
struct Placement {
  float x, y, xu, xv, yu, yv;

  /// `angle` is in radians, anticlockwise as the image is seen.
  static Placement of(double x, double y, double step, double angle) {
    const float a = static_cast<float>(step * std::cos(angle)),
                b = static_cast<float>(step * std::sin(angle));
    return {static_cast<float>(x), static_cast<float>(y), a, b, -b, a};
  }
  float x_of(float u, float v) const { return x + xu * u + xv * v; }
  float y_of(float u, float v) const { return y + yu * u + yv * v; }
  /// For chroma, whose samples are twice as far apart both in the image and on the grid.
  Placement in_chroma() const { return {x / 2, y / 2, xu, xv, yu, yv}; }
  Placement from(float u, float v) const { return {x_of(u, v), y_of(u, v), xu, xv, yu, yv}; }
};

/// A warp's width is a multiple of kWarpRun, and its height of kWarpRows.
inline constexpr int kWarpRun = 8, kWarpRows = kMaxVectorBytes / 16, kMaxWarpSide = 144;
inline constexpr int kWarpFractionBits = 12, kWarpOne = 1 << kWarpFractionBits;

/// A Placement in units of 1 / kWarpOne, with pixel centres on integers.
struct FixedGrid {
  int32_t x, y, xu, xv, yu, yv;
};

}  // namespace mien

#define MIEN_KERNEL "mien/image/warp.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// Copies a part of the image that may reach past its edges, where they repeat.
inline GreyView extend_part(GreyView image, Rect part, uint8_t* out) {
  const int before = std::clamp(-part.x, 0, part.width),
            end = std::clamp(image.width - part.x, 0, part.width);
  for (int y = 0; y < part.height; ++y) {
    const uint8_t* row = image.row(std::clamp(part.y + y, 0, image.height - 1));
    uint8_t* copy = out + y * part.width;
    if (before > 0) std::memset(copy, row[0], before);
    std::memcpy(copy + before, row + std::clamp(part.x, 0, image.width), end - before);
    if (end < part.width) std::memset(copy + end, row[image.width - 1], part.width - end);
  }
  return {out, part.width, part.height, part.width};
}

/// Writes rows of `size.width` bytes, from places that are rounded to a sixteenth of a pixel.
/// A `blur` above 1 takes them from an octave that has that many times less detail.
inline void warp(const Octaves& image, Placement placement, Size size, uint8_t* out, float blur = 1) {
  const Placement at = placement.from(0.5f, 0.5f);
  const auto [view, scale] = image.for_step(blur * std::sqrt(at.xu * at.xu + at.yu * at.yu));
  const auto limited = [](float value, float low, float high) {
    return value > low ? std::min(value, high) : low;
  };
  // The kernel takes no wider steps. They only occur once an object dwarfs the image, and the octaves run
  // out.
  const auto step = [&, scale = scale](float value) {
    return round_half_even(limited(value / scale, -2, 2) * kWarpOne);
  };
  const auto place = [&, scale = scale](float value, int side) {
    return static_cast<int64_t>((limited(value / scale, -1e3f, side + 1e3f) - 0.5 + 1.0 / 32) * kWarpOne);
  };
  const int64_t x = place(at.x, view.width), y = place(at.y, view.height);
  FixedGrid grid{0, 0, step(at.xu), step(at.xv), step(at.yu), step(at.yv)};
  const auto pixels_spanned = [&](int64_t start, int across, int down, int slack) {
    across *= size.width - 1, down *= size.height - 1;
    const int64_t first = (start + std::min(across, 0) + std::min(down, 0)) >> kWarpFractionBits,
                  last = (start + std::max(across, 0) + std::max(down, 0)) >> kWarpFractionBits;
    return std::pair{static_cast<int>(first), static_cast<int>(last - first) + slack};
  };
  const auto [left, width] = pixels_spanned(x, grid.xu, grid.xv, 16);
  const auto [top, height] = pixels_spanned(y, grid.yu, grid.yv, 3);
  grid.x = static_cast<int32_t>(x - int64_t{left} * kWarpOne);
  grid.y = static_cast<int32_t>(y - int64_t{top} * kWarpOne);
  // The kernel's offsets have 32 bits.
  const bool in_place = left >= 0 && top >= 0 && left + width <= view.width && top + height <= view.height &&
                        std::abs(view.bytes_per_row) < 1 << 20;
  const auto sample = MIEN_DISPATCH(sample_grid);
  if (in_place) return sample(view.crop({left, top, width, height}), grid, size, out);
  // Most patches at an edge are small, and allocating their copy would take as long as sampling it.
  uint8_t small[1 << 15];
  Buffer<uint8_t> large;
  if (size_t{1} * width * height > sizeof(small)) large = Buffer<uint8_t>(width * height);
  sample(extend_part(view, {left, top, width, height}, large.size() ? large.data() : small), grid, size, out);
}

/// As `warp`, for any size.
inline void warp_in_tiles(const Octaves& image, Placement placement, Size size, uint8_t* out) {
  constexpr int kSide = 64;
  uint8_t tile[kSide * kSide];
  for (int y = 0; y < size.height; y += kSide) {
    for (int x = 0; x < size.width; x += kSide) {
      const int width = std::min(kSide, size.width - x), height = std::min(kSide, size.height - y);
      const Size padded{round_up(width, kWarpRun), round_up(height, kWarpRows)};
      warp(image, placement.from(x, y), padded, tile);
      for (int row = 0; row < height; ++row)
        std::memcpy(out + size_t{1} * (y + row) * size.width + x, tile + row * padded.width, width);
    }
  }
}

}  // namespace mien
