// Features over many training windows at once, by the scan's own evaluator, and how well each splits the
// classes.
#pragma once

#include "mien/cascade/classic/scan.hpp"

namespace mien {

/// Windows' wrapping integrals, in blocks in which each corner is a run of windows.
class WindowSet {
 public:
  static constexpr int kBlock = 256;

  static Layout layout(Size window) {
    return {1, kBlock, kBlock * (window.width + 1), kBlock * PatchShape::corners(window)};
  }

  /// `crops` are `count` windows, one after another.
  WindowSet(const uint8_t* crops, size_t count, Size size, bool with_tilted, bool normalised, int threads)
      : window(size),
        tilted(with_tilted),
        count_(count),
        per_block_(size_t{1} * layout(size).tilted_plane * (1 + tilted)),
        integrals_(Buffer<uint16_t>::zeroed(padded() / kBlock * per_block_)),
        normalisers_(Buffer<float>::zeroed(padded())) {
    parallel_for(padded() / kBlock, threads, [&](size_t block) {
      for (size_t i = block * kBlock; i < std::min(count, (block + 1) * kBlock); ++i) {
        const GreyView crop{crops + i * size.width * size.height, size.width, size.height, size.width};
        const float normaliser = normalised ? normaliser_of(crop) : 1;
        normalisers_[i] = std::isfinite(normaliser) ? normaliser : 0;
        deal(IntegralImage(crop, IntegralKind::plain), origin(i));
        if (tilted) deal(IntegralImage(crop, IntegralKind::tilted), origin(i) + layout(size).tilted_plane);
      }
    });
  }

  size_t size() const { return count_; }
  size_t padded() const { return round_up<size_t>(count_, kBlock); }
  uint16_t* origin(size_t index) const { return &integrals_[index / kBlock * per_block_ + index % kBlock]; }
  const float* normalisers() const { return normalisers_.data(); }

  const Size window;
  const bool tilted;

 private:
  void deal(const IntegralImage& integral, uint16_t* lane) const {
    const int64_t* table = integral.row(0);
    for (int corner = 0; corner < PatchShape::corners(window); ++corner)
      lane[corner * kBlock] = static_cast<uint16_t>(table[corner]);
  }

  size_t count_, per_block_;
  Buffer<uint16_t> integrals_;
  Buffer<float> normalisers_;
};

/// Features compiled for a WindowSet.
class FeatureSet : public FeatureOps {
 public:
  /// `weights` is null for LBP features.
  FeatureSet(Size size, Span<const Feature> features, const float* weights)
      : FeatureOps(WindowSet::layout(size)), window(size) {
    check_argument(
        std::min(size.width, size.height) >= 3 && std::max(size.width, size.height) <= kMaxWindowSide,
        "a window's sides must be 3 to ", kMaxWindowSide, ", got ", size.width, "x", size.height);
    ops.reserve(features.size());
    for (size_t i = 0; i < features.size(); ++i) {
      check_feature(features[i], i, weights, window);
      add(features[i], weights ? weights + i * kRectsPerFeature : nullptr);
      tilted |= features[i].tilted != 0;
    }
  }

  void check_fits(const WindowSet& windows) const {
    check_argument(windows.window.width == window.width && windows.window.height == window.height &&
                       windows.tilted >= tilted,
                   "the windows were not prepared for these features");
  }

  const Size window;
  bool tilted = false;
};

struct StumpSearch {
  const float* weights;  ///< Per window. The positives come first.
  size_t positives;
  bool gentle;  ///< Rate by weighted squared error, or by weighted misclassification.
  int bins;     ///< Thresholds are tried between this many equal parts of a feature's range; 16 to 256.
};

}  // namespace mien

#define MIEN_KERNEL "mien/training/stump_search.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// Writes a row for each chosen feature: its normalised value on each window, or its LBP code.
inline void feature_values(const FeatureSet& features, const WindowSet& windows, Span<const int32_t> chosen,
                           float* values, int threads) {
  features.check_fits(windows);
  const auto evaluate = MIEN_DISPATCH(evaluate_features);
  share_tasks(chosen.size(), threads_for(1.0 * chosen.size() * windows.size(), 1e5, threads),
              [&](TaskQueue& queue) { evaluate(features, windows, chosen, queue, values); });
}

/// Writes the loss of each chosen feature's best stump, up to a constant. Lower is better.
inline void rate_features(const FeatureSet& features, const WindowSet& windows, Span<const int32_t> chosen,
                          const StumpSearch& search, float* losses, int threads) {
  features.check_fits(windows);
  check_argument(
      search.bins >= 16 && search.bins <= 256 && search.bins % 16 == 0 && search.positives <= windows.size(),
      "impossible stump search");
  const auto rate = MIEN_DISPATCH(rate_feature_batches);
  constexpr size_t batch = 16;
  share_tasks(ceil_div(chosen.size(), batch), threads_for(1.0 * chosen.size() * windows.size(), 1e5, threads),
              [&](TaskQueue& queue) { rate(features, windows, chosen, batch, search, queue, losses); });
}

}  // namespace mien
