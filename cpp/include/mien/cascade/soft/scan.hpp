// Runs a soft cascade's first stage over every window of an image's pyramid.
#pragma once

#include "mien/cascade/detection.hpp"
#include "mien/cascade/soft/model.hpp"
#include "mien/core/threads.hpp"
#include "mien/image/pyramid.hpp"

namespace mien {

struct Candidate {
  Pose pose;
  float score;
};

/// A rectangle of windows, two level pixels apart: the unit of work of a thread.
struct SoftTile {
  static constexpr int kMostColumns = 320, kMostWindows = 24000;

  Octaves::Octave source;
  Size level;
  float object_size;
  int centre_x, centre_y;  ///< Of the first window, in the level.
  int columns, rows;
  std::vector<Candidate> found;
  ScanCost cost;
};

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/soft/scan.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// The object sizes that a scan visits. Each stands for those within half a step of it.
inline std::vector<float> plan_object_sizes(const SoftCascade& model, Size image, const SizeRange& range) {
  // Objects may be larger than the image, since the window may hang over its edges.
  constexpr double kOverhang = 1.5;
  check_least_width(range.min_size, model.window);
  const double zoom = range.min_size / model.window.width * std::sqrt(range.scale_factor);
  const auto room = [&](int side) { return static_cast<int>(side * kOverhang / zoom); };
  std::vector<float> sizes;
  for (const PyramidLevel& level :
       plan_pyramid({room(image.width), room(image.height)}, model.window, {range.scale_factor})) {
    if (range.min_size * level.scale > range.max_size) break;
    sizes.push_back(static_cast<float>(model.window_size() * zoom * level.scale));
  }
  return sizes;
}

inline std::vector<SoftTile> plan_tiles(const SoftCascade& model, const Octaves& image,
                                        Span<const float> sizes) {
  // A window's centre stays inside the image by at least this share of the object's side.
  constexpr double kLeastInside = 0.2;
  const float pixels = model.stages[0].geometry.object_pixels;
  const auto margin = [&](int side) {
    return static_cast<int>(kLeastInside * side * pixels / model.window_size()) + 1;
  };
  const int left = margin(model.window.width), top = margin(model.window.height);
  std::vector<SoftTile> tiles;
  for (const float size : sizes) {
    const Octaves::Octave source = image.for_step(size / pixels);
    const double zoom = source.scale * pixels / size;
    const Size level{round_half_even(source.view.width * zoom), round_half_even(source.view.height * zoom)};
    if (level.width < 2 * left || level.height < 2 * top) continue;
    const int columns = level.width / 2 - left + 1, rows = level.height / 2 - top + 1;
    const int across = ceil_div(columns, ceil_div(columns, SoftTile::kMostColumns));
    const int down = ceil_div(rows, ceil_div(rows, SoftTile::kMostWindows / across));
    for (int y = 0; y < rows; y += down) {
      for (int x = 0; x < columns; x += across) {
        tiles.push_back({source,
                         level,
                         size,
                         left + 2 * x,
                         top + 2 * y,
                         std::min(across, columns - x),
                         std::min(down, rows - y),
                         {},
                         {}});
      }
    }
  }
  return tiles;
}

/// Returns the windows that pass every check or, with `peaks`, those that no neighbour outscores.
inline std::vector<Candidate> scan(const SoftCascade& model, const Octaves& image, Span<const float> sizes,
                                   bool peaks, int threads, ScanCost& cost) {
  std::vector<SoftTile> tiles = plan_tiles(model, image, sizes);
  double windows = 0;
  for (const SoftTile& tile : tiles) windows += 1.0 * tile.rows * tile.columns;
  constexpr double kWindowsPerThread = 2e4;
  const auto scan_tiles = MIEN_DISPATCH(scan_soft_tiles);
  share_tasks(tiles.size(), threads_for(windows, kWindowsPerThread, threads),
              [&](TaskQueue& queue) { scan_tiles(model, tiles, peaks, queue); });
  std::vector<Candidate> found;
  for (const SoftTile& tile : tiles) {
    found.insert(found.end(), tile.found.begin(), tile.found.end());
    cost += tile.cost;
  }
  return found;
}

}  // namespace mien
