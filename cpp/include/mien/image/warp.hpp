// Bilinear sampling along a shifted, scaled and turned grid. Places off the image take the nearest pixel on
// it.
#pragma once

#include "mien/image/octaves.hpp"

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
  Placement from(float u, float v) const { return {x_of(u, v), y_of(u, v), xu, xv, yu, yv}; }
};

/// The places to sample, before their Placement. They are padded to whole vectors.
struct SampleGrid {
  explicit SampleGrid(size_t count)
      : u(Buffer<float>::zeroed(round_up<size_t>(count, kMaxVectorBytes))),
        v(Buffer<float>::zeroed(u.size())) {}

  Buffer<float> u, v;
};

}  // namespace mien

#define MIEN_KERNEL "mien/image/warp.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// Writes a byte for each place of the grid, padding included.
inline void warp(const Octaves& image, Placement placement, const SampleGrid& grid, uint8_t* out) {
  const auto [x, y, xu, xv, yu, yv] = placement;
  const auto [view, scale] = image.for_step(std::sqrt(std::fabs(xu * yv - xv * yu)));
  MIEN_DISPATCH(sample_grid)(view, {x / scale, y / scale, xu / scale, xv / scale, yu / scale, yv / scale},
                             grid, out);
}

/// An image turned clockwise, on a canvas that holds all of it.
struct TurnedImage {
  static constexpr double kMostPixels = 1 << 30;

  TurnedImage(GreyView image, double angle) {
    const double cosine = std::fabs(std::cos(angle)), sine = std::fabs(std::sin(angle));
    const double width = std::round(image.width * cosine + image.height * sine),
                 height = std::round(image.width * sine + image.height * cosine);
    check_argument(width * height <= kMostPixels && std::max(width, height) <= kMaxImageSide, "a ",
                   image.width, "x", image.height, " image is too long to turn");
    const Size size{static_cast<int>(width), static_cast<int>(height)};
    placement = Placement::of(image.width / 2.0, image.height / 2.0, 1, angle)
                    .from(-0.5f * size.width, -0.5f * size.height);
    canvas = GreyImage(size);
    const Octaves source(image, 1);
    SampleGrid row(size.width);
    for (int u = 0; u < size.width; ++u) row.u[u] = u + 0.5f;
    for (int y = 0; y < size.height; ++y) warp(source, placement.from(0, y + 0.5f), row, canvas.row(y));
  }

  GreyImage canvas;
  Placement placement;  ///< From the canvas to the image.
};

}  // namespace mien
