// Features compiled for one memory layout of the integral images.
//
// The scan's integrals are 16 bits wide and wrap, which doubles the windows in a vector. A difference of
// corners is still exact whenever the true result fits 16 bits, as it does for most features. The rest are
// summed in strips.
#pragma once

#include "mien/cascade/classic/window.hpp"

namespace mien {

/// Where corner (x, y) lies, from the window's origin. With step 2, each row holds its even columns and then
/// its odd ones, so that neighbouring windows are neighbouring lanes.
struct Layout {
  int step, per_column, per_row, tilted_plane;

  int32_t offset(Corner corner, bool tilted) const {
    return tilted * tilted_plane + corner.y * per_row + corner.x % step * (per_row / 2) +
           corner.x / step * per_column;
  }
};

enum class Pattern : uint8_t {
  edge,       ///< c0 + c1 - c2 - c3 + 2 (c4 - c5): two rectangles that share a side
  nested,     ///< factor (c4 - c5 - c6 + c7) - (c0 - c1 - c2 + c3)
  checker,    ///< factor (c0 + c1 + c2 + c3 - 2 (c4 + c5 + c6 + c7) + 4 c8)
  lbp,        ///< the grid's corners are c[row] + c[4 + column]; a cell's sum fits 15 bits
  wide_haar,  ///< `factor` terms from c0
  wide_lbp,   ///< nine terms from c0, by row
};

/// A tree is scored as its rightmost leaf plus, for each node that is reached and goes left, that node's
/// `gain`.
struct Op {
  int32_t c[9];  ///< Offsets of corners, or an index into `terms`, as the pattern says.
  union {
    float threshold;
    int32_t subset;  ///< Index of the first word in CascadeModel::subsets.
  };
  int32_t gain;
  int32_t factor;  ///< In both 16-bit halves, where it multiplies.
  Pattern pattern;
  uint8_t node, left, right;  ///< Places in the tree; a child that is a leaf is kMaxTreeNodes.
};

/// A rectangle of any size. Each two consecutive cuts bound a strip whose sum fits 16 bits.
struct Term {
  uint32_t first_cut, cut_count;
  float weight;
};
struct Cut {
  int32_t from, to;
};

class FeatureOps {
 public:
  explicit FeatureOps(Layout chosen) : layout(chosen) {}

  /// `weights` is null for an LBP feature.
  Op& add(const Feature& feature, const float* weights) {
    return ops.emplace_back(weights ? haar_op(feature, weights) : lbp_op(feature.rects[0]));
  }

  Layout layout;
  std::vector<Op> ops;
  std::vector<Term> terms;
  std::vector<Cut> cuts;

 private:
  static constexpr int kPixelsIn16Bits = 257, kPixelsIn15Bits = 128;
  static constexpr size_t kMaxCuts = 1 << 24;

  Op lbp_op(Rect cell) {
    Op op{};
    if (cell.width * cell.height <= kPixelsIn15Bits) {
      op.pattern = Pattern::lbp;
      for (int i = 0; i < 4; ++i) {
        op.c[i] = layout.offset({0, cell.y + i * cell.height}, false);
        op.c[4 + i] = layout.offset({cell.x + i * cell.width, 0}, false);
      }
      return op;
    }
    op.pattern = Pattern::wide_lbp;
    op.c[0] = static_cast<int32_t>(terms.size());
    for (int i = 0; i < 9; ++i) add_term(lbp_cell(cell, {i % 3, i / 3}), false, 1);
    return op;
  }

  Op haar_op(const Feature& feature, const float* weights) {
    Op op{};
    if (fits_16_bits(feature, weights) && match_pattern(feature, weights, op)) return op;
    op.pattern = Pattern::wide_haar;
    op.c[0] = static_cast<int32_t>(terms.size());
    for (int i = 0; i < kRectsPerFeature; ++i) {
      if (weights[i] == 0) continue;
      add_term(feature.rects[i], feature.tilted, weights[i]);
      ++op.factor;
    }
    return op;
  }

  /// Whether the value is a whole number within 16 signed bits on any image, and exact in the float formula
  /// too.
  static bool fits_16_bits(const Feature& feature, const float* weights) {
    // Along its own sides, a tilted rectangle is upright, and a unit of area is half a pixel.
    const int stretch = 1 + feature.tilted;
    int lows[2][kRectsPerFeature], highs[2][kRectsPerFeature], edges[2][2 * kRectsPerFeature];
    double magnitude = 0;
    for (int i = 0; i < kRectsPerFeature; ++i) {
      const Rect r = feature.rects[i];
      if (weights[i] != std::floor(weights[i]) || std::fabs(weights[i]) > 255) return false;
      magnitude += 255.0 * std::fabs(weights[i]) * r.width * r.height * stretch;
      for (int axis = 0; axis < 2; ++axis) {
        const int start = !feature.tilted ? (axis ? r.y : r.x) : (axis ? r.y - r.x : r.y + r.x);
        edges[axis][2 * i] = lows[axis][i] = start;
        edges[axis][2 * i + 1] = highs[axis][i] = start + stretch * (axis ? r.height : r.width);
      }
    }
    for (auto& along : edges) std::sort(std::begin(along), std::end(along));
    // The rectangles' edges cut the plane into 5x5 cells of one weight each. The positive and the negative
    // cells bound the value from either side.
    double mass[2] = {};
    for (int cell = 0; cell < 25; ++cell) {
      const int *u = &edges[0][cell % 5], *v = &edges[1][cell / 5];
      double weight = 0;
      for (int i = 0; i < kRectsPerFeature; ++i) {
        if (lows[0][i] <= *u && *u < highs[0][i] && lows[1][i] <= *v && *v < highs[1][i])
          weight += weights[i];
      }
      mass[weight < 0] += std::fabs(weight) * (u[1] - u[0]) * (v[1] - v[0]) / stretch;
    }
    return magnitude < (1 << 24) && std::max(mass[0], mass[1]) <= kPixelsIn15Bits;
  }

  bool match_pattern(const Feature& feature, const float* weights, Op& op) const {
    constexpr int kSigns[4] = {1, -1, -1, 1};
    int32_t offsets[4 * kRectsPerFeature];
    int coefficients[4 * kRectsPerFeature] = {};
    for (int i = 0; i < 4 * kRectsPerFeature; ++i) {
      offsets[i] = layout.offset(corners(feature.rects[i / 4], feature.tilted)[i % 4], feature.tilted);
      coefficients[std::find(offsets, offsets + i, offsets[i]) - offsets] +=
          kSigns[i % 4] * static_cast<int>(weights[i / 4]);
    }
    const auto arrange = [&](Pattern pattern, int factor, std::initializer_list<int> wanted) {
      int unused[4 * kRectsPerFeature], placed = 0;
      std::copy(std::begin(coefficients), std::end(coefficients), unused);
      for (int coefficient : wanted) {
        int* found = std::find(std::begin(unused), std::end(unused), factor * coefficient);
        if (found == std::end(unused)) return false;
        op.c[placed++] = offsets[found - unused];
        *found = 0;
      }
      op.pattern = pattern;
      op.factor = in_both_halves(factor);
      return std::all_of(std::begin(unused), std::end(unused), [](int left) { return left == 0; });
    };
    if (arrange(Pattern::edge, 1, {1, 1, -1, -1, 2, -2})) return true;
    for (int sign : {1, -1}) {
      if (arrange(Pattern::checker, sign, {1, 1, 1, 1, -2, -2, -2, -2, 4})) return true;
    }
    op.factor = 0;
    if (weights[0] != -1 || weights[2] != 0) return false;
    std::copy_n(offsets, 8, op.c);
    op.pattern = Pattern::nested;
    op.factor = in_both_halves(static_cast<int>(weights[1]));
    return true;
  }

  static int32_t in_both_halves(int value) {
    return static_cast<int32_t>(static_cast<uint16_t>(value) * 0x10001u);
  }

  void add_term(Rect rect, bool tilted, float weight) {
    const bool along_height = rect.height >= rect.width;
    const int length = along_height ? rect.height : rect.width;
    const int pixels_across = (along_height ? rect.width : rect.height) * (1 + tilted);
    const int thickness = kPixelsIn16Bits / std::max(pixels_across, 1);
    const size_t first = cuts.size();
    for (int done = 0; done < length + thickness; done += thickness) {
      Rect part = rect;
      (along_height ? part.height : part.width) = std::min(done, length);
      const auto far = corners(part, tilted);
      cuts.push_back({layout.offset(far[along_height ? 2 : 1], tilted), layout.offset(far[3], tilted)});
    }
    check_model(cuts.size() <= kMaxCuts, "the cascade has too many large rectangles");
    terms.push_back({static_cast<uint32_t>(first), static_cast<uint32_t>(cuts.size() - first), weight});
  }
};

}  // namespace mien
