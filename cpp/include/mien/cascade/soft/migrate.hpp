// Converts a soft cascade of mien 0.2, whose stages had one set of ferns to classify and one to regress.
#pragma once

#include "mien/cascade/soft/layout.hpp"
#include "mien/core/container.hpp"

namespace mien {

/// Each side of an old stage becomes a view. Its score and its move take six bytes of the code, and every
/// fern's leaves are zero in the bytes of other outputs. The results are the same, up to rounding.
class SoftCascadeMigration {
 public:
  static Container current_form_of(Container source) {
    const bool is_old = source.has("stage_shapes") && !source.has("stage_layouts");
    return is_old ? SoftCascadeMigration(source).pack(source) : source;
  }

 private:
  static constexpr int kOldChannels = 16, kOldZeroPlane = 48, kOutputsPerSide = 1 + kMoveOutputs;

  struct OldShape {
    int32_t columns, rows, classifier_ferns, regressor_ferns, iterations, sides;
  };
  struct OldNumbers {
    float object_pixels, threshold, units[kOutputsPerSide];
  };

  explicit SoftCascadeMigration(const Container& old)
      : old_tests_(old.get<uint8_t, PlaneTest>("tests")), old_leaves_(old.get<uint8_t>("leaves")) {
    const auto shapes = old.get<int32_t, OldShape>("stage_shapes");
    old.bounded("stage_numbers", 1e6f);
    const auto numbers = old.get<float, OldNumbers>("stage_numbers");
    check_model(numbers.size() == shapes.size() && shapes.size() <= kMaxSoftStages,
                "the stage numbers do not match the stages");
    for (size_t i = 0; i < shapes.size(); ++i) {
      check_window_cells({shapes[i].columns, shapes[i].rows});
      check_model(shapes[i].sides == 1 || (i > 0 && shapes[i].sides == 2), "stage ", i, " has ",
                  shapes[i].sides, " sides");
      i ? add_stage(shapes[i], numbers[i]) : add_scan(shapes[i], numbers[i]);
    }
    check_model(old_tests_.empty() && old_leaves_.empty(), "it holds more ferns than its stages use");
    const auto rejections = old.get<int16_t>("rejections");
    for (int row = 0; row < kRejectionRows; ++row)
      rejections_.insert(rejections_.end(), rejections.begin(), rejections.end());
  }

  /// Takes ferns off the front of the old arrays, and renumbers their planes.
  std::pair<std::vector<PlaneTest>, Span<const uint8_t>> take(int32_t ferns, int outputs, Size cells) {
    const size_t test_count = size_t{1} * kFernDepth * ferns,
                 bytes = size_t{1} * kFernLeaves * outputs * ferns;
    check_model(ferns >= 0 && ferns <= kMaxFerns / 4 && test_count <= old_tests_.size() &&
                    bytes <= old_leaves_.size(),
                "stage ", layouts_.size(), " runs past the last fern");
    std::vector<PlaneTest> tests(old_tests_.begin(), old_tests_.begin() + test_count);
    for (PlaneTest& test : tests) {
      for (uint8_t* plane : {&test.a.plane, &test.b.plane}) {
        check_model(*plane <= kOldZeroPlane, "a test reads outside its window");
        *plane = static_cast<uint8_t>(*plane / kOldChannels * kChannels + *plane % kOldChannels);
      }
    }
    check_tests(tests, cells);
    const Span<const uint8_t> leaves = old_leaves_.subspan(0, bytes);
    old_tests_ = old_tests_.subspan(test_count, old_tests_.size() - test_count);
    old_leaves_ = old_leaves_.subspan(bytes, old_leaves_.size() - bytes);
    return {std::move(tests), leaves};
  }

  void add_scan(OldShape shape, const OldNumbers& numbers) {
    check_model(shape.regressor_ferns == 0, "the first stage must have no regressor");
    const auto [tests, leaves] = take(shape.classifier_ferns, 1, {shape.columns, shape.rows});
    tests_ = tests, leaves_.assign(leaves.begin(), leaves.end());
    layouts_.push_back({shape.columns, shape.rows, shape.classifier_ferns, 1, 0, 0, 1, 0, 0});
    values_.push_back({numbers.object_pixels, numbers.threshold, numbers.units[0]});
  }

  void add_stage(OldShape shape, const OldNumbers& numbers) {
    const int sides = shape.sides;
    add_ferns(shape, shape.classifier_ferns, 0, 1);
    add_ferns(shape, shape.regressor_ferns, 1, kMoveOutputs);
    const int ferns = sides * (shape.classifier_ferns + shape.regressor_ferns);
    const StageLayout layout{shape.columns, shape.rows, ferns, kCodeStep, sides, 1, shape.iterations, 0, 0};
    // Two sides with the sums a and b scored 2 log((exp(a / 2) + exp(b / 2)) / 2).
    const float temperature = static_cast<float>(sides);
    std::vector<float> expansion((kCodeStep + 1) * layout.outputs());
    for (int side = 0; side < sides; ++side) {
      float* rows = &expansion[side * kOutputsPerSide * layout.outputs()];
      rows[side] = numbers.units[0] / temperature;
      expansion[kCodeStep * layout.outputs() + side] = -std::log(temperature);
      for (int output = 0; output < kMoveOutputs; ++output) {
        const float sign = side && (output == kShiftX || output == kTurn) ? -1 : 1;
        rows[(1 + output) * layout.outputs() + sides + 1 + output * sides + side] =
            sign * numbers.units[1 + output];
      }
    }
    expansions_.insert(expansions_.end(), expansion.begin(), expansion.end());
    layouts_.push_back(layout);
    values_.push_back({numbers.object_pixels, numbers.threshold, temperature});
  }

  void add_ferns(OldShape shape, int32_t ferns, int first_output, int outputs) {
    const Size cells{shape.columns, shape.rows};
    auto [tests, leaves] = take(ferns, outputs, cells);
    for (int side = 0; side < shape.sides; ++side) {
      if (side) tests = mirrored_tests(tests, cells);
      tests_.insert(tests_.end(), tests.begin(), tests.end());
      const size_t start = leaves_.size() + side * kOutputsPerSide + first_output;
      leaves_.resize(leaves_.size() + size_t{1} * ferns * kFernLeaves * kCodeStep, kByteBias);
      for (size_t i = 0; i < leaves.size(); ++i) {
        const size_t leaf = i % kFernLeaves, output = i / kFernLeaves % outputs,
                     fern = i / kFernLeaves / outputs;
        leaves_[start + (fern * kFernLeaves + leaf) * kCodeStep + output] = leaves[i];
      }
    }
  }

  template <class T, class Record>
  static NamedArray flat(const char* name, const std::vector<Record>& records) {
    return {name, ElementType::of<T>(), records.data(), records.size() * sizeof(Record) / sizeof(T)};
  }

  Container pack(const Container& old) const {
    const std::vector<double> zero{0};
    std::vector<NamedArray> arrays{
        flat<int32_t>("stage_layouts", layouts_), flat<float>("stage_values", values_),
        flat<uint8_t>("tests", tests_),           flat<uint8_t>("leaves", leaves_),
        flat<float>("expansions", expansions_),   flat<int16_t>("rejections", rejections_)};
    for (const char* name : {"any_roll_from", "roll_penalty", "size_penalty", "turns_boxes"})
      arrays.push_back(flat<double>(name, zero));
    std::set<std::string> replaced{"stage_shapes", "stage_numbers"};
    for (const NamedArray& array : arrays) replaced.insert(array.name);
    for (const NamedArray& array : old.arrays()) {
      if (!replaced.count(array.name)) arrays.push_back(array);
    }
    return Container::pack(arrays);
  }

  Span<const PlaneTest> old_tests_;
  Span<const uint8_t> old_leaves_;
  std::vector<StageLayout> layouts_;
  std::vector<StageValues> values_;
  std::vector<PlaneTest> tests_;
  std::vector<uint8_t> leaves_;
  std::vector<float> expansions_;
  std::vector<int16_t> rejections_;
};

}  // namespace mien
