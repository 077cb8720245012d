// A classic cascade with its features compiled for the scan's memory layouts.
#pragma once

#include "mien/cascade/classic/program.hpp"

namespace mien {

/// The scan works on one tile of a pyramid level at a time, so that its memory is small and fixed.
struct TileShape {
  static constexpr int kWindowsPerRow = 256;
  static constexpr int kOriginRows = 128;

  /// In pixels, and in entries of an integral image. Either half of a step-2 row is whole vectors.
  static int columns(Size window, int step) {
    constexpr int lanes = kMaxVectorBytes / 2;
    return step * round_up(kWindowsPerRow + window.width / step + 1, lanes);
  }
  static int rows(Size window) { return kOriginRows + window.height; }
  static Layout layout(Size window, int step) {
    return {step, 1, columns(window, step), columns(window, step) * rows(window)};
  }
};

/// Windows that survive the first stages are copied into a patch, where each corner is one vector of windows.
struct PatchShape {
  /// Offsets count eighths of a vector, which x86 addressing scales for free on every target.
  static constexpr int kUnitsPerVector = 8;

  static int corners(Size window) { return (window.width + 1) * (window.height + 1); }
  static Layout layout(Size window) {
    return {1, kUnitsPerVector, kUnitsPerVector * (window.width + 1), kUnitsPerVector * corners(window)};
  }
};

/// A cascade that is ready to scan. Immutable, so any number of threads may share it.
class Cascade : public CascadeModel {
 public:
  explicit Cascade(Container source)
      : CascadeModel(std::move(source)),
        in_tile{{*this, TileShape::layout(window, 1)}, {*this, TileShape::layout(window, 2)}},
        in_patch(*this, PatchShape::layout(window)) {}

  /// It reads grey alone, and knows no roll but that of the search.
  static constexpr bool reads_colour = false, turns_boxes = false;

  Program in_tile[2];  ///< By step - 1.
  Program in_patch;
};

}  // namespace mien
