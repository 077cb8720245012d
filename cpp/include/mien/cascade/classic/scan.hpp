// Finds every window of an image's pyramid that a cascade accepts.
#pragma once

#include <tuple>

#include "mien/cascade/classic/cascade.hpp"
#include "mien/cascade/detection.hpp"
#include "mien/core/threads.hpp"
#include "mien/image/pyramid.hpp"
#include "mien/image/resize.hpp"

namespace mien {

struct ScanOptions {
  PyramidOptions pyramid;
  /// OpenCV rounds its share of rows per thread down, and so can miss a level's last row.
  bool loses_last_row = false;
  /// Otherwise Hit::sum comes from the scan's integer totals, which are good to about seven digits.
  bool exact_sums = false;
  int threads = 1;
};

struct Hit {
  Rect box;    ///< In the image. Rounding can put it a little past the edge.
  double sum;  ///< Of the last stage's leaves.
  float scale;
  Corner origin;  ///< In the pyramid level.
};

/// Rows of windows across one level: the unit of work of a thread.
struct Band {
  PyramidLevel level;
  int step, top, rows, columns;
  std::vector<Hit> hits;
  ScanCost cost;
};

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/classic/feature.inl"
#include "mien/core/each_target.inl"
#define MIEN_KERNEL "mien/cascade/classic/stage.inl"
#include "mien/core/each_target.inl"
#define MIEN_KERNEL "mien/cascade/classic/tile.inl"
#include "mien/core/each_target.inl"
#define MIEN_KERNEL "mien/cascade/classic/patch.inl"
#include "mien/core/each_target.inl"
#define MIEN_KERNEL "mien/cascade/classic/scan.inl"
#include "mien/core/each_target.inl"

namespace mien {

inline std::vector<Band> plan_bands(const CascadeModel& model, Size image, const ScanOptions& options) {
  std::vector<Band> bands;
  int stripes = 0;
  for (const PyramidLevel& level : plan_pyramid(image, model.window, options.pyramid)) {
    const int step = level.scale < model.dense_from_scale ? 2 : 1;
    const int across = level.size.width - model.window.width + 1;
    int down = level.size.height - model.window.height + 1;
    if (across < 1 || down < 1) continue;
    if (options.loses_last_row) {
      // OpenCV cuts every level into as many stripes as the first has runs of 32 windows across.
      if (!stripes) stripes = ceil_div(across, 32);
      down = std::min(down, stripes * std::max(ceil_div(down / step, stripes), 1) * step);
    }
    const int rows = ceil_div(down, step);
    const int per_band = ceil_div(rows, ceil_div(rows, TileShape::kOriginRows / step));
    for (int row = 0; row < rows; row += per_band) {
      bands.push_back(
          {level, step, row * step, std::min(per_band, rows - row), ceil_div(across, step), {}, {}});
    }
  }
  return bands;
}

/// Returns the hits by scale, row and column.
inline std::vector<Hit> scan(const Cascade& cascade, const ImageView& image, const ScanOptions& options = {},
                             ScanCost* cost = nullptr) {
  check_image(image);
  std::vector<Band> bands = plan_bands(cascade, {image.width, image.height}, options);
  if (bands.empty()) return {};
  const AsGrey grey(image, cascade.grey, options.threads);
  double windows = 0;
  for (const Band& band : bands) windows += 1.0 * band.rows * band.columns;
  constexpr double kWindowsPerThread = 1e4;
  const auto scan_bands = MIEN_DISPATCH(scan_bands);
  share_tasks(bands.size(), threads_for(windows, kWindowsPerThread, options.threads),
              [&](TaskQueue& queue) { scan_bands(cascade, grey.view(), bands, options.exact_sums, queue); });

  std::vector<Hit> hits;
  for (Band& band : bands) {
    std::sort(band.hits.begin(), band.hits.end(), [](const Hit& a, const Hit& b) {
      return std::tie(a.origin.y, a.origin.x) < std::tie(b.origin.y, b.origin.x);
    });
    hits.insert(hits.end(), band.hits.begin(), band.hits.end());
    if (cost) *cost += band.cost;
  }
  return hits;
}

}  // namespace mien
