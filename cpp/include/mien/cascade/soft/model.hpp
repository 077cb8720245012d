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

/// The outputs of a stage's regressor, which take a pose onto its object. The shifts are along the object's
/// own axes, in units of its size. The stretch replaces that of the pose, and the others add to it.
enum MoveOutput { kShiftX, kShiftY, kLogScale, kTurn, kStretch };
inline constexpr int kMoveOutputs = kStretch + 1;

inline Pose moved(const Pose& pose, const float* move) {
  const auto limited = [&](MoveOutput output) { return std::clamp(move[output], -1.0f, 1.0f); };
  const Placement object = Placement::of(pose.x, pose.y, pose.size, pose.angle);
  const float u = limited(kShiftX), v = limited(kShiftY);
  return {object.x_of(u, v), object.y_of(u, v), pose.size * std::exp(limited(kLogScale)),
          pose.angle + limited(kTurn), limited(kStretch)};
}

/// The size of the patch that a stage cuts around a pose: a window of cells, and a border around it.
class PatchGeometry {
 public:
  /// Offsets in a batch count eighths of its lanes, which x86 addressing scales for free on every target.
  static constexpr int kUnitsPerVector = 8;

  /// `pixels` is an object's size in the patch, measured as the square root of its area.
  PatchGeometry(Size window_cells, float pixels) : cells(window_cells), object_pixels(pixels) {
    check_window_cells(cells);
    check_model(pixels >= 4 && pixels <= 2 * kMaxWindowCells, "an object spans ", pixels,
                " pixels, expected 4 to ", 2 * kMaxWindowCells);
  }

  int columns() const { return cells.width + 2 * kBorderCells; }
  int rows() const { return cells.height + 2 * kBorderCells; }
  /// A patch is an image of twice the columns and rows, and some padding.
  Size size() const { return {round_up(2 * columns(), kWarpRun), round_up(2 * rows(), kWarpRows)}; }
  int bytes() const { return size().width * size().height; }

  /// Turns tests into offsets within a batch of patches. The tests must have passed check_tests.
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
  PatchGeometry geometry;
  Ferns classifier;  ///< Gives a patch's score.
  Ferns regressor;   ///< Gives its move. It may have no ferns.
  PlaneSet planes;   ///< Those that the ferns read.
  float threshold;   ///< A candidate with a lower score is rejected.
  int iterations;    ///< How often each candidate is scored and moved. Its score is the mean over them.
  /// With two sides, the ferns were trained on objects that face one way, and also run with mirrored tests.
  int sides = 1;
  Ferns mirrored_classifier{}, mirrored_regressor{};
};

/// The first stage scans, and rejects after every kFernsPerCheck ferns. Each later one cuts a patch around
/// each candidate, scores it and moves the candidate onto its object. Immutable, so any number of threads may
/// share it.
class SoftCascade {
 public:
  static constexpr std::string_view kKind = "soft cascade";
  static constexpr int kFernsPerCheck = 8;
  /// The scan adds leaves in 16 bits. With this many ferns, the sums of a trained model stay far from
  /// overflowing.
  static constexpr int kMaxScanFerns = 1024;
  static constexpr int kMaxFerns = 1 << 20;
  static constexpr size_t kMaxStages = 8;
  static constexpr int kMaxIterations = 8;

  explicit SoftCascade(Container source) : container(std::move(source)) {
    container.check_kind(kKind);
    window = {container.integer("window_width", 6, 256), container.integer("window_height", 6, 256)};
    scale_factor = container.number("scale_factor", kMinScaleFactor, DBL_MAX);
    min_score = container.number("min_score", -DBL_MAX, DBL_MAX);
    const auto shapes = container.get<int32_t, StageShape>("stage_shapes");
    const size_t number_count = container.bounded("stage_numbers", 1e6f).size();
    check_model(!shapes.empty() && shapes.size() <= kMaxStages, "it has ", shapes.size(),
                " stages, expected 1 to ", kMaxStages);
    check_model(number_count * sizeof(float) == shapes.size() * sizeof(StageNumbers),
                "the stage numbers do not match the stages");
    const auto numbers = container.get<float, StageNumbers>("stage_numbers");
    tests_ = container.get<uint8_t, PlaneTest>("tests");
    leaves_ = container.get<uint8_t>("leaves");
    for (size_t i = 0; i < shapes.size(); ++i) add_stage(shapes[i], numbers[i]);
    check_model(tests_.empty() && leaves_.empty(), "it holds more ferns than its stages use");
    check_scan();
  }

  /// The size of an object as large as the window: the square root of its area.
  double window_size() const { return std::sqrt(1.0 * window.width * window.height); }

  Container container;
  Size window;                     ///< The usual box of the smallest object that is sought by default.
  double scale_factor, min_score;  ///< Defaults for detection.
  std::vector<SoftStage> stages;
  Span<const int16_t> rejections;  ///< The least sum of leaves that passes each check of the scan.

 private:
  struct StageShape {
    int32_t columns, rows, classifier_ferns, regressor_ferns, iterations, sides;
  };
  struct StageNumbers {
    float object_pixels, threshold, classifier_unit, regressor_units[kMoveOutputs];
  };

  void add_stage(StageShape shape, const StageNumbers& numbers) {
    PatchGeometry geometry({shape.columns, shape.rows}, numbers.object_pixels);
    check_model(shape.iterations >= 1 && shape.iterations <= kMaxIterations, "a stage takes ",
                shape.iterations, " looks, expected 1 to ", kMaxIterations);
    check_model(shape.sides == 1 || shape.sides == 2, "a stage has ", shape.sides, " sides, expected 1 or 2");
    Ferns classifier = take(shape.classifier_ferns, {&numbers.classifier_unit, 1});
    Ferns regressor = take(shape.regressor_ferns, {numbers.regressor_units, kMoveOutputs});
    SoftStage stage{geometry,         classifier,  regressor,  0,        numbers.threshold,
                    shape.iterations, shape.sides, classifier, regressor};
    const auto place = [&](Ferns& ferns, Span<const PlaneTest> tests) {
      stage.planes |= check_tests(tests, geometry.cells);
      ferns.in_batch = geometry.place(tests);
    };
    place(stage.classifier, classifier.tests);
    place(stage.regressor, regressor.tests);
    if (stage.sides == 2) {
      place(stage.mirrored_classifier, mirrored_tests(classifier.tests, geometry.cells));
      place(stage.mirrored_regressor, mirrored_tests(regressor.tests, geometry.cells));
    }
    stages.push_back(std::move(stage));
  }

  /// Takes the next `count` ferns off the front of the tests and leaves.
  Ferns take(int32_t count, Span<const float> units) {
    const size_t tests = size_t{1} * kFernDepth * count, leaves = kFernLeaves * units.size() * count;
    check_model(count >= 0 && count <= kMaxFerns && tests <= tests_.size() && leaves <= leaves_.size(),
                "stage ", stages.size(), " runs past the last fern");
    Ferns ferns{tests_.subspan(0, tests), leaves_.subspan(0, leaves), units, {}};
    tests_ = tests_.subspan(tests, tests_.size() - tests);
    leaves_ = leaves_.subspan(leaves, leaves_.size() - leaves);
    return ferns;
  }

  void check_scan() {
    const SoftStage& scan = stages[0];
    rejections = container.get<int16_t>("rejections");
    check_model(scan.classifier.size() == rejections.size() * kFernsPerCheck &&
                    scan.classifier.size() <= kMaxScanFerns && !scan.regressor.size() && scan.sides == 1,
                "the first stage must have up to ", kMaxScanFerns, " ferns, a rejection for each ",
                kFernsPerCheck, ", no regressor and one side");
    // Otherwise a tiny file could make the scan enlarge every image without bound.
    check_model(scan.geometry.object_pixels <= 3 * window_size(),
                "the first stage enlarges objects more than three times");
  }

  Span<const PlaneTest> tests_;  ///< Those that no stage has taken yet.
  Span<const uint8_t> leaves_;
};

}  // namespace mien
