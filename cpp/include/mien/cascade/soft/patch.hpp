// The pixels that a stage of a soft cascade reads around a pose.
#pragma once

#include "mien/cascade/soft/ferns.hpp"
#include "mien/cascade/soft/pose.hpp"
#include "mien/image/colour.hpp"

namespace mien {

/// Changes to how a patch is cut.
struct Distortion {
  /// The steps through the image along the patch's rows and columns, as multiples of the usual step. A
  /// negative one mirrors the patch.
  float step_x = 1, step_y = 1;
  float blur = 1;  ///< As in `warp`.
};

/// A patch is a window of cells with a border around it. It holds an image of luma, with 2x2 pixels for each
/// cell, and then for colour an image each of Cb and Cr, with one pixel for each cell.
class PatchGeometry {
 public:
  /// Offsets in a batch count eighths of its lanes, which x86 addressing scales for free on every target.
  static constexpr int kUnitsPerVector = 8;

  /// `pixels` is an object's size in the patch, measured as the square root of its area.
  PatchGeometry(Size window_cells, float pixels, bool has_colour)
      : cells(window_cells), object_pixels(pixels), colour(has_colour) {
    check_window_cells(cells);
    check_model(pixels >= 4 && pixels <= 2 * kMaxWindowCells, "an object spans ", pixels,
                " pixels, expected 4 to ", 2 * kMaxWindowCells);
  }

  int columns() const { return cells.width + 2 * kBorderCells; }
  int rows() const { return cells.height + 2 * kBorderCells; }
  Size luma_size() const { return padded({2 * columns(), 2 * rows()}); }
  Size chroma_size() const { return padded({columns(), rows()}); }
  /// Where Cb (0) or Cr (1) starts.
  int chroma_offset(int k) const { return bytes_of(luma_size()) + k * bytes_of(chroma_size()); }
  int bytes() const { return chroma_offset(colour ? 2 : 0); }

  /// Turns tests into offsets within a batch of patches. The tests must have passed check_tests.
  std::vector<PlacedTest> place(Span<const PlaneTest> tests) const {
    return place_tests(tests, CellGrid::of_patches(columns(), rows(), kUnitsPerVector));
  }

  void cut(const ColourOctaves& image, const Pose& pose, uint8_t* patch, Distortion distortion = {}) const {
    static_assert(2 * (kMaxWindowCells + 2 * kBorderCells) <= kMaxWarpSide);
    Placement centre = Placement::of(pose.x, pose.y, pose.size / object_pixels, pose.angle);
    centre.xu *= distortion.step_x, centre.yu *= distortion.step_x;
    centre.xv *= distortion.step_y, centre.yv *= distortion.step_y;
    const Placement corner = centre.from(-columns(), -rows());
    warp(image.luma(), corner, luma_size(), patch, distortion.blur);
    for (int k = 0; k < 2 && colour; ++k) {
      if (image.has_colour()) {
        warp(image.chroma(k), corner.in_chroma(), chroma_size(), patch + chroma_offset(k), distortion.blur);
      } else {
        std::memset(patch + chroma_offset(k), kNoChroma, bytes_of(chroma_size()));
      }
    }
  }

  Size cells;
  float object_pixels;
  bool colour;

 private:
  static Size padded(Size size) { return {round_up(size.width, kWarpRun), round_up(size.height, kWarpRows)}; }
  static int bytes_of(Size size) { return round_up(size.width * size.height, kMaxVectorBytes); }
};

}  // namespace mien
