// Byte planes of rectangle means, with an entry for each cell of 2x2 pixels: what a soft cascade's tests
// read.
#pragma once

#include "mien/core/target.hpp"
#include "mien/core/view.hpp"

namespace mien {

/// All are 0 to 127, so that the difference of two fits a signed byte. Those before kBrightness are divided
/// by the local contrast.
enum Channel {
  kDirections = 0,    ///< Eight: how fast the image brightens eastward, south-eastward and so on.
  kOrientations = 8,  ///< Four: the mean of two opposite directions.
  kMagnitude = 12,
  kDetail = 13,  ///< Brightness less that of the surroundings.
  kBrightness = 14,
  kContrast = 15,  ///< The logarithm of the surroundings' gradient magnitude.
  kChroma = 16,    ///< Two: Cb and Cr over the brightness, so that shade changes them little.
  kChannels = 18,
};

/// Plane kChannels * p + c holds channel c's mean over 2^p by 2^p cells, at the first of them.
inline constexpr int kPools = 3;
inline constexpr int kZeroPlane = kPools * kChannels;
inline constexpr int kPlanes = kZeroPlane + 1;
/// The cells this near an edge have no values: they only surround the others.
inline constexpr int kBorderCells = 3;

inline int cells_across(int plane) { return plane == kZeroPlane ? 1 : 1 << plane / kChannels; }

/// The plane that holds in an image what `plane` holds in its mirror image.
inline int mirrored_plane(int plane) {
  constexpr int channels[kChannels] = {4, 3, 2, 1, 0, 7, 6, 5, 8, 11, 10, 9, 12, 13, 14, 15, 16, 17};
  return plane == kZeroPlane ? plane : plane - plane % kChannels + channels[plane % kChannels];
}

/// The plane that holds in an image, once that is turned a quarter anticlockwise, what `plane` held before.
inline int turned_plane(int plane) {
  constexpr int channels[kChannels] = {6, 7, 0, 1, 2, 3, 4, 5, 10, 11, 8, 9, 12, 13, 14, 15, 16, 17};
  return plane == kZeroPlane ? plane : plane - plane % kChannels + channels[plane % kChannels];
}

/// Where cells lie. Kernels work alike on both kinds of grid.
struct CellGrid {
  int across, down, pitch;  ///< To the next cell, row and plane.
  int rows;

  /// A vector holds neighbouring cells of one image. `columns` is even.
  static CellGrid of_image(int columns, int rows) {
    return {1, columns, spaced(ceil_div(columns * rows, kMaxVectorBytes) + 2) * kMaxVectorBytes, rows};
  }
  /// Each `lanes` bytes, 8 or more, hold one cell of that many patches.
  static CellGrid of_patches(int columns, int rows, int lanes) {
    return {lanes, columns * lanes, spaced(columns * rows + 16) * lanes, rows};
  }
  /// Makes the distance between planes odd, so that they do not compete for one set of the cache. Callers add
  /// room for a vector that runs over a plane's end.
  static int spaced(int units) { return units | 1; }

  int bytes() const { return down * rows; }
  /// Of a cell, counted from the first one that has values.
  int offset(int plane, int x, int y) const {
    return plane * pitch + (y + kBorderCells) * down + (x + kBorderCells) * across;
  }
};

/// Bit p is set if plane p is needed.
using PlaneSet = uint64_t;
inline constexpr PlaneSet kChromaPlanes =
    (PlaneSet{3} << kChroma) * (1 | PlaneSet{1} << kChannels | PlaneSet{1} << 2 * kChannels);

}  // namespace mien

#define MIEN_KERNEL "mien/image/planes.inl"
#include "mien/core/each_target.inl"
