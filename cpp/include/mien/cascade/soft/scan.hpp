// Runs a soft cascade's first stage over every window of an image's pyramid.
#pragma once

#include "mien/cascade/detection.hpp"
#include "mien/cascade/soft/model.hpp"
#include "mien/image/pyramid.hpp"

namespace mien {

/// A rectangle of windows, two level pixels apart: the unit of work of a thread.
struct SoftTile {
  static constexpr int kMostColumns = 200, kMostWindows = 10000;

  Octaves::Octave source;
  Size level;
  float object_size;
  int centre_x, centre_y;  ///< Of the first window, in the level.
  int columns, rows;
  std::vector<Candidate> found;
  ScanCost cost;

  /// Image pixels per pixel of the level.
  float step_x() const { return source.scale * source.view.width / level.width; }
  float step_y() const { return source.scale * source.view.height / level.height; }
};

/// How many quarter turns are sought for objects of this size, counting the upright one.
inline size_t turns_at(const SoftCascade& model, float size) {
  return size * model.window.width >= model.any_roll_from * model.window_size() ? model.scan_tests.size() : 1;
}

/// The least sum at each check. Large objects have few windows, which can therefore be let through more
/// easily.
inline std::vector<int16_t> rejections_at(const SoftCascade& model, float size, bool is_turned) {
  constexpr double kOctavesToLarge = 2;
  const double largeness = std::clamp(std::log2(size / model.window_size()) / kOctavesToLarge, 0.0, 1.0);
  std::vector<int16_t> least;
  for (int check = 0; check < model.checks(); ++check) {
    const auto in_row = [&](RejectionRow row) { return model.rejections[row * model.checks() + check]; };
    const double upright =
        in_row(kSmallObjects) + largeness * (in_row(kLargeObjects) - in_row(kSmallObjects));
    least.push_back(is_turned ? in_row(kTurnedObjects) : static_cast<int16_t>(upright));
  }
  return least;
}

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/soft/scan.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// The object sizes that a scan visits. Each stands for those within half a step of it. They are the window
/// times powers of the scale factor whatever the limits are, so that the limits cannot change what is found
/// well within them. Only training shifts them all, by a `phase` of up to one step.
inline std::vector<float> plan_object_sizes(const SoftCascade& model, Size image, const SizeRange& range,
                                            double phase = 0) {
  // Objects may be larger than the image, since the window may hang over its edges.
  constexpr double kOverhang = 1.5, kRoundingSlack = 1e-6;
  check_least_width(range.min_size, model.window);
  const Size window = model.window;
  const double step = range.scale_factor, half_step = std::sqrt(step);
  const double largest =
      kOverhang * std::min(1.0 * image.width / window.width, 1.0 * image.height / window.height);
  const double first = std::floor(std::log(range.min_size / window.width) / std::log(step) + kRoundingSlack);
  // A huge step must not take the first level far below the smallest size, where it would be enormous.
  const double least = std::max(std::pow(step, first - phase), range.min_size / window.width / 4);
  std::vector<float> sizes;
  for (double scale = least; scale * half_step <= largest && scale * window.width <= range.max_size;
       scale *= step)
    sizes.push_back(static_cast<float>(model.window_size() * scale * half_step));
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
inline std::vector<Candidate> scan(const SoftCascade& model, const ColourOctaves& image,
                                   Span<const float> sizes, bool peaks, Team& team, ScanCost& cost) {
  std::vector<SoftTile> tiles = plan_tiles(model, image.luma(), sizes);
  const auto scan_tiles = MIEN_DISPATCH(scan_soft_tiles);
  team.share(tiles.size(), [&](TaskQueue& queue) { scan_tiles(model, image, tiles, peaks, queue); });
  std::vector<Candidate> found;
  for (const SoftTile& tile : tiles) {
    found.insert(found.end(), tile.found.begin(), tile.found.end());
    cost += tile.cost;
  }
  return found;
}

}  // namespace mien
