// One window, evaluated plainly. This defines the arithmetic; the vector scan must agree with it, and calls
// it for the rare sum that lies too near a threshold.
#pragma once

#include <memory>

#include "mien/cascade/classic/model.hpp"

namespace mien {

/// The LBP grid's outer cells as (column, row), clockwise from the top left, which is the highest bit.
inline constexpr Corner kLbpRing[8] = {{0, 0}, {1, 0}, {2, 0}, {2, 1}, {2, 2}, {1, 2}, {0, 2}, {0, 1}};

inline Rect lbp_cell(Rect first, Corner place) {
  return {first.x + place.x * first.width, first.y + place.y * first.height, first.width, first.height};
}

/// The largest normaliser of a window whose standard deviation exceeds the contrast floor.
inline float max_normaliser(const CascadeModel& model) {
  if (model.contrast_floor < 1e-6) return FLT_MAX;
  const double area = model.inset().width * model.inset().height, limit = 1 / model.contrast_floor;
  float normaliser = std::nextafter(static_cast<float>(limit / area), FLT_MAX);
  while (!(area * normaliser < limit)) normaliser = std::nextafter(normaliser, 0.0f);
  return normaliser;
}

/// 1 / (area x standard deviation) of a window's inset, which is infinite if that is flat.
inline float normaliser_of(GreyView window) {
  const GreyView inset = window.crop(inset_of({window.width, window.height}));
  uint32_t sum = 0, squares = 0;
  for (int y = 0; y < inset.height; ++y) {
    for (int x = 0; x < inset.width; ++x)
      sum += inset.row(y)[x], squares += inset.row(y)[x] * inset.row(y)[x];
  }
  return static_cast<float>(1 / std::sqrt(1.0 * inset.width * inset.height * squares - 1.0 * sum * sum));
}

class Window {
 public:
  /// `pixels` has the size of the model's window.
  Window(const CascadeModel& model, GreyView pixels) : model_(model), upright_(pixels, IntegralKind::plain) {
    if (model.has_tilted) tilted_ = std::make_unique<IntegralImage>(pixels, IntegralKind::tilted);
    if (model.is_haar()) normaliser_ = normaliser_of(pixels);
  }

  bool has_contrast() const { return !model_.is_haar() || normaliser_ <= max_normaliser(model_); }

  double stage_sum(const CascadeModel::Stage& stage) const {
    double sum = 0;
    for (const CascadeModel::Tree& tree : model_.trees_of(stage)) {
      int child = 0;
      do {
        const size_t index = tree.first_node + child;
        child = goes_left(index) ? model_.nodes[index].left : model_.nodes[index].right;
      } while (child > 0);
      sum += model_.leaves[tree.first_leaf - child];
    }
    return sum;
  }

  /// At least 0 if every stage accepts, and then the margin of the last. Otherwise it lies between -n and 1 -
  /// n, for the n stages not passed, and nearer to 1 - n the narrower the miss.
  double score() const {
    double unpassed = static_cast<double>(model_.stages.size()), margin = 0;
    if (!has_contrast()) return -unpassed;
    for (const CascadeModel::Stage& stage : model_.stages) {
      margin = stage_sum(stage) - stage.threshold;
      unpassed -= 1;
      if (margin < 0) return margin / (1 - margin) - unpassed;
    }
    return margin;
  }

 private:
  bool goes_left(size_t node) const {
    const size_t index = model_.nodes[node].feature;
    const Feature& feature = model_.features[index];
    if (model_.is_haar()) {
      const IntegralImage& table = feature.tilted ? *tilted_ : upright_;
      float value = 0;
      for (int i = 0; i < kRectsPerFeature; ++i) {
        value += model_.weights_of(index)[i] * static_cast<float>(table.sum(feature.rects[i]));
      }
      return value * normaliser_ < model_.thresholds[node];
    }
    const int64_t centre = upright_.sum(lbp_cell(feature.rects[0], {1, 1}));
    int code = 0;
    for (Corner place : kLbpRing)
      code = 2 * code + (upright_.sum(lbp_cell(feature.rects[0], place)) >= centre);
    return model_.subsets[node * kLbpSubsetWords + code / 32] >> code % 32 & 1;
  }

  const CascadeModel& model_;
  IntegralImage upright_;
  std::unique_ptr<IntegralImage> tilted_;
  float normaliser_ = 0;
};

}  // namespace mien
