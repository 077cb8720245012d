// A soft cascade as it lies in a .mien file, with every index and extent checked.
#pragma once

#include <cfloat>

#include "mien/cascade/soft/ferns.hpp"
#include "mien/core/container.hpp"
#include "mien/image/pyramid.hpp"
#include "mien/image/warp.hpp"

namespace mien {

/// Where an object lies: its centre, the root of its area, and its roll in radians, anticlockwise.
struct Pose {
  float x, y, size, angle;
  float stretch;  ///< The logarithm of its width over its height, less that of the model's window.
};

/// A move is x and y in the object's own frame and size, the logarithm of a scale, a turn, and the stretch.
inline constexpr int kMoveOutputs = 5;

inline Pose moved(const Pose& pose, const float* move) {
  const auto limited = [&](int i) { return std::clamp(move[i], -1.0f, 1.0f); };
  const Placement frame = Placement::of(pose.x, pose.y, pose.size, pose.angle);
  return {frame.x_of(limited(0), limited(1)), frame.y_of(limited(0), limited(1)),
          pose.size * std::exp(limited(2)), pose.angle + limited(3), limited(4)};
}

/// The pixels that a stage looks at, around a pose: a window of cells and its border.
class PatchFrame {
 public:
  /// Offsets in a batch count eighths of its lanes, which x86 addressing scales for free on every target.
  static constexpr int kUnitsPerVector = 8;

  /// The root of an object's area spans `pixels`.
  PatchFrame(Size window_cells, float pixels) : cells(window_cells), object_pixels(pixels) {
    check_window_cells(cells);
    check_model(pixels >= 4 && pixels <= 2 * kMaxWindowCells, "an object spans ", pixels,
                " pixels, expected 4 to ", 2 * kMaxWindowCells);
  }

  int columns() const { return cells.width + 2 * kBorderCells; }
  int rows() const { return cells.height + 2 * kBorderCells; }
  /// A patch is an image of twice the columns and rows, and some padding.
  Size size() const { return {round_up(2 * columns(), kWarpRun), round_up(2 * rows(), kWarpRows)}; }
  int bytes() const { return size().width * size().height; }

  /// For a batch of patches. The tests must have passed check_tests.
  std::vector<PlacedTest> place(Span<const PlaneTest> tests) const {
    return place_tests(tests, CellGrid::of_patches(columns(), rows(), kUnitsPerVector));
  }

  void cut(const Octaves& image, const Pose& pose, uint8_t* patch) const {
    static_assert(2 * (kMaxWindowCells + 2 * kBorderCells) <= kMaxWarpSide);
    const Placement centre = Placement::of(pose.x, pose.y, pose.size / object_pixels, pose.angle);
    warp(image, centre.from(-columns(), -rows()), size(), patch);
  }

  Size cells;
  float object_pixels;
};

struct SoftStage {
  PatchFrame frame;
  Ferns judge, mover;
  PlaneSet planes;
  float threshold;  ///< The least score that goes on.
  int looks;  ///< How often it judges and moves each candidate. The score is the mean of its judgements.
  /// With two sides, the ferns know objects that face one way, and their mirror images know the others.
  int sides = 1;
  Ferns mirrored_judge{}, mirrored_mover{};
};

/// The first stage scans, and rejects after every kFernsPerCheck ferns. Each later one cuts a patch around
/// each candidate, judges it and moves the candidate onto its object. Immutable, so any number of threads may
/// share it.
class SoftCascade {
 public:
  static constexpr std::string_view kKind = "soft cascade";
  static constexpr int kFernsPerCheck = 8;
  /// The scan's sums wrap at 16 bits, which those of a trained model stay far inside.
  static constexpr int kMaxScanFerns = 1024;
  static constexpr size_t kMaxStages = 8;
  static constexpr int kMaxLooks = 8;

  explicit SoftCascade(Container source) : container(std::move(source)) {
    container.check_kind(kKind);
    window = {container.integer("window_width", 6, 256), container.integer("window_height", 6, 256)};
    scale_factor = container.number("scale_factor", kMinScaleFactor, DBL_MAX);
    min_score = container.number("min_score", -DBL_MAX, DBL_MAX);
    const auto shapes = container.get<int32_t, StageShape>("stage_shapes");
    const auto numbers = container.bounded("stage_numbers", 1e6f);
    check_model(!shapes.empty() && shapes.size() <= kMaxStages, "it has ", shapes.size(),
                " stages, expected 1 to ", kMaxStages);
    check_model(numbers.size() == shapes.size() * kNumbers, "the stage numbers do not match the stages");
    tests_ = container.get<uint8_t, PlaneTest>("tests");
    leaves_ = container.get<uint8_t>("leaves");
    for (size_t i = 0; i < shapes.size(); ++i) add_stage(shapes[i], numbers.subspan(i * kNumbers, kNumbers));
    check_model(tests_.empty() && leaves_.empty(), "it holds more ferns than its stages use");
    check_scan();
  }

  /// Of an object as large as the window.
  double window_size() const { return std::sqrt(1.0 * window.width * window.height); }

  Container container;
  Size window;                     ///< The usual box of the smallest object that is sought by default.
  double scale_factor, min_score;  ///< Defaults for detection.
  std::vector<SoftStage> stages;
  Span<const int16_t> rejections;  ///< The least sum of leaves that passes each check of the scan.

 private:
  struct StageShape {
    int32_t columns, rows, judge_ferns, mover_ferns, looks, sides;
  };
  /// Object pixels, threshold, and the units of the judge and the mover.
  static constexpr size_t kNumbers = 3 + kMoveOutputs;

  void add_stage(StageShape shape, Span<const float> numbers) {
    PatchFrame frame({shape.columns, shape.rows}, numbers[0]);
    check_model(shape.looks >= 1 && shape.looks <= kMaxLooks, "a stage takes ", shape.looks,
                " looks, expected 1 to ", kMaxLooks);
    check_model(shape.sides == 1 || shape.sides == 2, "a stage has ", shape.sides, " sides, expected 1 or 2");
    Ferns judge = take(shape.judge_ferns, numbers.subspan(2, 1));
    Ferns mover = take(shape.mover_ferns, numbers.subspan(3, kMoveOutputs));
    SoftStage stage{frame, judge, mover, 0, numbers[1], shape.looks, shape.sides, judge, mover};
    const auto place = [&](Ferns& ferns, Span<const PlaneTest> tests) {
      stage.planes |= check_tests(tests, frame.cells);
      ferns.in_batch = frame.place(tests);
    };
    place(stage.judge, judge.tests);
    place(stage.mover, mover.tests);
    if (stage.sides == 2) {
      place(stage.mirrored_judge, mirrored_tests(judge.tests, frame.cells));
      place(stage.mirrored_mover, mirrored_tests(mover.tests, frame.cells));
    }
    stages.push_back(std::move(stage));
  }

  Ferns take(int32_t count, Span<const float> units) {
    const size_t tests = size_t{1} * kFernDepth * count, leaves = kFernLeaves * units.size() * count;
    check_model(count >= 0 && count <= 1 << 20 && tests <= tests_.size() && leaves <= leaves_.size(),
                "stage ", stages.size(), " runs past the last fern");
    Ferns ferns{tests_.subspan(0, tests), leaves_.subspan(0, leaves), units, {}};
    tests_ = tests_.subspan(tests, tests_.size() - tests);
    leaves_ = leaves_.subspan(leaves, leaves_.size() - leaves);
    return ferns;
  }

  void check_scan() {
    const SoftStage& scan = stages[0];
    rejections = container.get<int16_t>("rejections");
    check_model(scan.judge.size() == rejections.size() * kFernsPerCheck &&
                    scan.judge.size() <= kMaxScanFerns && !scan.mover.size() && scan.sides == 1,
                "the first stage must have up to ", kMaxScanFerns, " ferns, a rejection for each ",
                kFernsPerCheck, ", no mover and one side");
    // Otherwise a tiny file could make the scan enlarge every image without bound.
    check_model(scan.frame.object_pixels <= 3 * window_size(),
                "the first stage enlarges objects more than three times");
  }

  Span<const PlaneTest> tests_;  ///< Those that no stage has taken yet.
  Span<const uint8_t> leaves_;
};

}  // namespace mien
