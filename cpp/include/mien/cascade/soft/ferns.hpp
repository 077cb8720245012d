// Ferns: trees that ask the same question all across a level, so that a vector of windows walks one together.
#pragma once

#include "mien/image/planes.hpp"

namespace mien {

inline constexpr int kFernDepth = 4;
inline constexpr int kFernLeaves = 1 << kFernDepth;
/// Leaves and thresholds are stored with this added.
inline constexpr int kByteBias = 128;
inline constexpr int kMaxWindowCells = 64;

struct PlaneCell {
  uint8_t plane, x, y;
};

/// Is cell `a` less cell `b` above the threshold? A fern's first answer is the highest bit of its leaf's
/// number.
struct PlaneTest {
  PlaneCell a, b;
  uint8_t threshold;
};

inline void check_window_cells(Size cells) {
  check_model(
      std::min(cells.width, cells.height) >= 4 && std::max(cells.width, cells.height) <= kMaxWindowCells,
      "a window's sides must be 4 to ", kMaxWindowCells, " cells, got ", cells.width, "x", cells.height);
}

/// Returns the planes that the tests read.
inline PlaneSet check_tests(Span<const PlaneTest> tests, Size cells) {
  PlaneSet planes = 0;
  for (size_t index = 0; index < tests.size(); ++index) {
    for (const auto& [plane, x, y] : {tests[index].a, tests[index].b}) {
      check_model(plane < kPlanes && x + cells_across(plane) <= cells.width &&
                      y + cells_across(plane) <= cells.height,
                  "test ", index, " reads outside its window");
      planes |= PlaneSet{1} << plane;
    }
  }
  return planes;
}

/// Tests that see in a window what these see in its mirror image. They must have passed check_tests.
inline std::vector<PlaneTest> mirrored_tests(Span<const PlaneTest> tests, Size cells) {
  std::vector<PlaneTest> mirrored(tests.begin(), tests.end());
  for (PlaneTest& test : mirrored) {
    for (PlaneCell* cell : {&test.a, &test.b}) {
      cell->x = static_cast<uint8_t>(cells.width - cells_across(cell->plane) - cell->x);
      cell->plane = static_cast<uint8_t>(mirrored_plane(cell->plane));
    }
  }
  return mirrored;
}

/// Tests that find an object turned a quarter anticlockwise, in a square window of `side` cells.
inline std::vector<PlaneTest> turned_tests(Span<const PlaneTest> tests, int side) {
  std::vector<PlaneTest> turned(tests.begin(), tests.end());
  for (PlaneTest& test : turned) {
    for (PlaneCell* cell : {&test.a, &test.b}) {
      *cell = {static_cast<uint8_t>(turned_plane(cell->plane)), cell->y,
               static_cast<uint8_t>(side - cells_across(cell->plane) - cell->x)};
    }
  }
  return turned;
}

/// A PlaneTest with its offsets in one CellGrid.
struct PlacedTest {
  int32_t a, b;
  uint32_t thresholds;  ///< The threshold in each byte: processors can broadcast a word as they load it, but
                        ///< not a byte.
};

inline std::vector<PlacedTest> place_tests(Span<const PlaneTest> tests, CellGrid grid) {
  std::vector<PlacedTest> placed(tests.size());
  for (size_t i = 0; i < tests.size(); ++i) {
    const auto& [a, b, threshold] = tests[i];
    placed[i] = {grid.offset(a.plane, a.x, a.y), grid.offset(b.plane, b.x, b.y),
                 (threshold ^ kByteBias) * 0x01010101u};
  }
  return placed;
}

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/soft/ferns.inl"
#include "mien/core/each_target.inl"
