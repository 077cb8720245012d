// A classic cascade as it lies in a .mien file, with every index and extent checked.
#pragma once

#include <cfloat>

#include "mien/core/container.hpp"
#include "mien/image/grey.hpp"
#include "mien/image/integral.hpp"
#include "mien/image/pyramid.hpp"

namespace mien {

enum class FeatureType { haar, lbp };

/// At this size a window's sum of squares still fits 32 bits, and one row of it 16.
inline constexpr int kMaxWindowSide = 256;
inline constexpr int kMaxTreeNodes = 255;
inline constexpr int kRectsPerFeature = 3;
inline constexpr int kLbpSubsetWords = 8;

/// A child above 0 is a later node of the same tree; a child c <= 0 is the tree's leaf -c.
struct TreeNode {
  int32_t left, right, feature;
};

/// A Haar feature has up to three weighted rectangles. An LBP feature has one: the top-left cell of a 3x3
/// grid.
struct Feature {
  Rect rects[kRectsPerFeature];
  int32_t tilted;
};

inline void check_feature(const Feature& feature, size_t index, bool haar, Size window) {
  check_model(feature.tilted == 0 || (feature.tilted == 1 && haar), "feature ", index, " has a bad tilt");
  for (const Rect& rect : feature.rects) {
    const bool inside = fits(rect, feature.tilted, window) &&
                        (haar || fits({rect.x, rect.y, 3 * rect.width, 3 * rect.height}, false, window));
    check_model(inside, "feature ", index, ": rectangle ", rect.x, " ", rect.y, " ", rect.width, " ",
                rect.height, feature.tilted ? " (tilted)" : "", haar ? "" : " (3x3 cells)", " leaves the ",
                window.width, "x", window.height, " window");
  }
}

/// The part of a window whose mean and variance normalise it.
inline Rect inset_of(Size window) { return {1, 1, window.width - 2, window.height - 2}; }

class CascadeModel {
 public:
  struct Tree {
    size_t first_node, node_count, first_leaf;
  };
  struct Stage {
    size_t first_tree, tree_count;
    /// A window passes if its leaves, added in double, reach this.
    double threshold;
  };

  static constexpr std::string_view kKind = "cascade";

  explicit CascadeModel(Container source) : container(std::move(source)) {
    container.check_kind(kKind);
    window = {container.integer("window_width", 3, kMaxWindowSide),
              container.integer("window_height", 3, kMaxWindowSide)};
    feature_type = static_cast<FeatureType>(container.integer("feature_type", 0, 1));
    grey = static_cast<GreyFormula>(container.integer("grey_formula", 0, 1));
    contrast_floor = container.number("contrast_floor", 0, 128);
    dense_from_scale = container.number("dense_from_scale", 0, DBL_MAX);
    skips_after_reject = container.integer("skips_after_reject", 0, 1);
    scale_factor = container.number("scale_factor", kMinScaleFactor, DBL_MAX);
    min_score = container.number("min_score", -DBL_MAX, DBL_MAX);
    features = container.get<int32_t, Feature>("features");
    weights = container.bounded("weights", kLargest);
    nodes = container.get<int32_t, TreeNode>("nodes");
    thresholds = container.bounded("node_thresholds", FLT_MAX);
    subsets = container.get<uint32_t>("node_subsets");
    leaves = container.bounded("leaves", kLargest);
    check_features();
    index_trees();
    index_stages();
  }

  bool is_haar() const { return feature_type == FeatureType::haar; }
  Rect inset() const { return inset_of(window); }
  const float* weights_of(size_t feature) const { return &weights[feature * kRectsPerFeature]; }
  Span<const Tree> trees_of(const Stage& stage) const { return {&trees[stage.first_tree], stage.tree_count}; }

  Container container;
  Size window;
  FeatureType feature_type;
  GreyFormula grey;
  double contrast_floor;    ///< Haar windows with no greater standard deviation are rejected.
  double dense_from_scale;  ///< Below this scale, windows are two level pixels apart; from it on, one.
  bool skips_after_reject;  ///< Whether a rejection by the first stage also skips the next window of the row.
  double scale_factor, min_score;  ///< Defaults for detection.
  bool has_tilted = false;
  Span<const Feature> features;
  Span<const float> weights;  ///< Haar: three per feature, 0 for an unused rectangle.
  Span<const TreeNode> nodes;
  Span<const float> thresholds;  ///< Haar: per node; a smaller value goes left.
  Span<const uint32_t> subsets;  ///< LBP: 256 bits per node; a code whose bit is set goes left.
  Span<const float> leaves;
  std::vector<Tree> trees;
  std::vector<Stage> stages;

 private:
  static constexpr float kLargest = 1e20f;

  void check_features() {
    check_model(weights.size() == (is_haar() ? features.size() * kRectsPerFeature : 0),
                "the weights do not match the features");
    for (size_t index = 0; index < features.size(); ++index) {
      check_feature(features[index], index, is_haar(), window);
      has_tilted |= features[index].tilted != 0;
    }
  }

  void index_trees() {
    check_model(
        is_haar() ? thresholds.size() == nodes.size() : subsets.size() == nodes.size() * kLbpSubsetWords,
        "the thresholds do not match the nodes");
    size_t node = 0;
    for (int32_t size : container.get<int32_t>("tree_sizes")) {
      check_model(size >= 1 && size <= kMaxTreeNodes, "tree ", trees.size(), " has ", size,
                  " nodes, expected 1 to ", kMaxTreeNodes);
      check_model(node + size <= nodes.size(), "tree ", trees.size(), " runs past the last node");
      check_tree(nodes.subspan(node, size));
      trees.push_back({node, static_cast<size_t>(size), node + trees.size()});
      node += size;
    }
    check_model(node == nodes.size() && leaves.size() == node + trees.size(), "the trees have ", node,
                " nodes and ", node + trees.size(), " leaves, but the model holds ", nodes.size(), " and ",
                leaves.size());
  }

  void check_tree(Span<const TreeNode> tree) const {
    const int size = static_cast<int>(tree.size());
    bool reached[kMaxTreeNodes] = {true};
    for (int index = 0; index < size; ++index) {
      const TreeNode& node = tree[index];
      check_model(reached[index], "tree ", trees.size(), ": node ", index, " has no parent");
      check_model(node.feature >= 0 && static_cast<size_t>(node.feature) < features.size(), "tree ",
                  trees.size(), " uses feature ", node.feature, " of ", features.size());
      for (int child : {node.left, node.right}) {
        check_model(child <= 0 ? child >= -size : child > index && child < size && !reached[child], "tree ",
                    trees.size(), ": node ", index, " has the impossible child ", child);
        if (child > 0) reached[child] = true;
      }
    }
  }

  void index_stages() {
    const auto sizes = container.get<int32_t>("stage_sizes");
    const auto stored = container.bounded("stage_thresholds", FLT_MAX);
    check_model(!sizes.empty(), "the cascade has no stages");
    check_model(sizes.size() == stored.size(), "the stage thresholds do not match the stages");
    // As in OpenCV, so that a sum which equalled the threshold in training still passes.
    constexpr float kSlack = 1e-5f;
    size_t tree = 0;
    for (size_t index = 0; index < sizes.size(); ++index) {
      check_model(sizes[index] >= 1 && tree + sizes[index] <= trees.size(), "stage ", index, " has ",
                  sizes[index], " trees, of ", trees.size() - tree, " left");
      stages.push_back({tree, static_cast<size_t>(sizes[index]), stored[index] - kSlack});
      tree += sizes[index];
    }
    check_model(tree == trees.size(), "the stages use ", tree, " of ", trees.size(), " trees");
  }
};

}  // namespace mien
