// A soft cascade as it lies in a .mien file, with every index and extent checked.
#pragma once

#include <cfloat>

#include "mien/cascade/soft/migrate.hpp"
#include "mien/cascade/soft/patch.hpp"
#include "mien/image/pyramid.hpp"

namespace mien {

/// In a later stage, all components share the ferns. A leaf is a short code, the codes that a patch reaches
/// are added up, and the expansion takes their sum to each component's score and move.
struct SoftStage : StageLayout, StageValues {
  PatchGeometry geometry;
  Span<const PlaneTest> tests;
  std::vector<PlacedTest> placed;  ///< The tests, for a batch of patches.
  PlaneSet planes;                 ///< Those that the tests read.
  Span<const uint8_t> leaves;      ///< By fern, leaf and byte of the code.
  Span<const float> expansion;     ///< A row of outputs for each byte of the code, and one that is added.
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
  static constexpr int kMaxIterations = 8;

  explicit SoftCascade(Container source) : container(std::move(source)) {
    container.check_kind(kKind);
    container = SoftCascadeMigration::current_form_of(container);
    window = {container.integer("window_width", 6, 256), container.integer("window_height", 6, 256)};
    scale_factor = container.number("scale_factor", kMinScaleFactor, DBL_MAX);
    min_score = container.number("min_score", -DBL_MAX, DBL_MAX);
    any_roll_from = container.number("any_roll_from", 0, DBL_MAX);
    roll_penalty = container.number("roll_penalty", 0, kLargest);
    size_penalty = container.number("size_penalty", 0, kLargest);
    turns_boxes = container.integer("turns_boxes", 0, 1);
    const auto layouts = container.get<int32_t, StageLayout>("stage_layouts");
    container.bounded("stage_values", kLargest);
    const auto values = container.get<float, StageValues>("stage_values");
    check_model(!layouts.empty() && layouts.size() <= kMaxSoftStages, "it has ", layouts.size(),
                " stages, expected 1 to ", kMaxSoftStages);
    check_model(values.size() == layouts.size(), "the stage values do not match the stages");
    tests_ = container.get<uint8_t, PlaneTest>("tests");
    leaves_ = container.get<uint8_t>("leaves");
    expansions_ = container.bounded("expansions", kLargest);
    for (size_t i = 0; i < layouts.size(); ++i) add_stage(layouts[i], values[i]);
    check_model(tests_.empty() && leaves_.empty() && expansions_.empty(),
                "it holds more ferns than its stages use");
    prepare_scan();
  }

  /// The size of an object as large as the window: the square root of its area.
  double window_size() const { return std::sqrt(1.0 * window.width * window.height); }
  int checks() const { return stages[0].ferns / kFernsPerCheck; }

  Container container;
  Size window;                     ///< The usual box of the smallest object that is sought by default.
  double scale_factor, min_score;  ///< Defaults for detection.
  double any_roll_from;  ///< Objects of this width or more are sought at every quarter turn. 0 means none.
  /// Taken off the score of an object that lies on its side, and for each halving of one below the window.
  double roll_penalty, size_penalty;
  bool turns_boxes;  ///< Whether an object's own roll turns its box, and not only the angle of the search.
  bool reads_colour = false;
  std::vector<SoftStage> stages;
  Span<const int16_t> rejections;  ///< By RejectionRow and check: the least sum of leaves that passes.
  std::vector<std::vector<PlaneTest>> scan_tests;  ///< For each quarter turn that is sought.
  PlaneSet scan_planes = 0;

 private:
  static constexpr float kLargest = 1e6f;

  template <class T>
  Span<const T> take(Span<const T>& rest, size_t count) const {
    check_model(count <= rest.size(), "stage ", stages.size(), " runs past the last fern");
    return std::exchange(rest, rest.subspan(count, rest.size() - count)).subspan(0, count);
  }

  void add_stage(const StageLayout& layout, const StageValues& values) {
    const auto within = [](int value, int low, int high) { return value >= low && value <= high; };
    const bool is_scan = stages.empty();
    const bool has_components =
        within(layout.code_bytes, 1, kMaxCodeBytes) && layout.code_bytes % kCodeStep == 0 &&
        within(layout.views, 1, kMaxComponents) && within(layout.backgrounds, 1, kMaxComponents);
    const bool has_none = layout.code_bytes == 1 && layout.views == 0 && layout.backgrounds == 0;
    check_model(within(layout.ferns, 0, kMaxFerns) && (is_scan ? has_none : has_components), "stage ",
                stages.size(), " has impossible sizes: ", layout.ferns, " ferns, ", layout.code_bytes,
                " bytes a leaf, ", layout.views, " views, ", layout.backgrounds, " backgrounds");
    check_model(within(layout.iterations, 1, kMaxIterations) &&
                    within(layout.settling, 0, layout.iterations - 1) && within(layout.mirrors, 0, 1),
                "a stage takes ", layout.iterations, " looks, expected 1 to ", kMaxIterations,
                " of which at least one counts");
    const Size cells{layout.columns, layout.rows};
    check_window_cells(cells);
    const auto tests = take(tests_, size_t{1} * kFernDepth * layout.ferns);
    const auto leaves = take(leaves_, size_t{1} * kFernLeaves * layout.code_bytes * layout.ferns);
    const auto expansion = take(expansions_, (layout.code_bytes + 1) * layout.outputs());
    const PlaneSet planes = check_tests(tests, cells);
    const PatchGeometry geometry(cells, values.object_pixels, planes & kChromaPlanes);
    reads_colour |= geometry.colour;
    stages.push_back({layout, values, geometry, tests, geometry.place(tests), planes, leaves, expansion});
  }

  void prepare_scan() {
    const SoftStage& scan = stages[0];
    rejections = container.get<int16_t>("rejections");
    check_model(scan.ferns % kFernsPerCheck == 0 && scan.ferns <= kMaxScanFerns &&
                    rejections.size() == size_t{kRejectionRows} * checks(),
                "the first stage must have up to ", kMaxScanFerns, " ferns, and rejections for each ",
                kFernsPerCheck);
    // Otherwise a tiny file could make the scan enlarge every image without bound.
    check_model(scan.object_pixels <= 3 * window_size(),
                "the first stage enlarges objects more than three times");
    check_model(!any_roll_from || scan.columns == scan.rows, "a scan for any roll needs a square window");
    scan_tests.emplace_back(scan.tests.begin(), scan.tests.end());
    while (any_roll_from && scan_tests.size() < 4)
      scan_tests.push_back(turned_tests(scan_tests.back(), scan.rows));
    for (const auto& tests : scan_tests) scan_planes |= check_tests(tests, scan.geometry.cells);
  }

  // What no stage has taken yet.
  Span<const PlaneTest> tests_;
  Span<const uint8_t> leaves_;
  Span<const float> expansions_;
};

}  // namespace mien
