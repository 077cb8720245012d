// A cascade compiled for one memory layout of the integral images.
#pragma once

#include "mien/cascade/classic/feature_ops.hpp"

namespace mien {

/// Leaves are added as integers, in any order. A total below 0 certainly fails the stage and one of `doubt`
/// or more certainly passes; between them, Window decides.
struct CompiledStage {
  uint32_t first_op, op_count;
  int32_t start, doubt;
  int32_t bias;
  double unit;  ///< The sum of the leaves is about (total - bias) x unit.
  bool stumps;
};

class Program : public FeatureOps {
 public:
  Program(const CascadeModel& model, Layout chosen) : FeatureOps(chosen) {
    ops.reserve(model.nodes.size());
    for (const CascadeModel::Stage& stage : model.stages) add_stage(model, stage);
  }

  std::vector<CompiledStage> stages;

 private:
  static constexpr size_t kMaxOutcomes = 1024;
  static constexpr double kUnitsInReach = 1 << 28;  ///< Keeps every total within 2^30.

  void add_stage(const CascadeModel& model, const CascadeModel::Stage& stage) {
    double reach = 1e-30;
    for (const auto& tree : model.trees_of(stage)) {
      float largest = 0;
      for (float leaf : model.leaves.subspan(tree.first_leaf, tree.node_count + 1))
        largest = std::max(largest, std::fabs(leaf));
      reach += largest;
    }
    const double unit = reach / kUnitsInReach;
    const auto [fails_below, passes_from] = band_of_doubt(model, stage, unit);
    CompiledStage compiled{static_cast<uint32_t>(ops.size()),
                           0,
                           -fails_below,
                           passes_from - fails_below,
                           -fails_below,
                           unit,
                           true};
    for (const auto& tree : model.trees_of(stage)) {
      compiled.start += add_tree(model, tree, unit);
      compiled.op_count += static_cast<uint32_t>(tree.node_count);
      compiled.stumps &= tree.node_count == 1;
    }
    if (compiled.stumps) {  // Runs of one pattern keep the kernel's branch predictable.
      std::stable_sort(ops.begin() + compiled.first_op, ops.end(),
                       [](auto& a, auto& b) { return a.pattern < b.pattern; });
    }
    stages.push_back(compiled);
  }

  static int32_t in_units(double value, double unit) {
    return static_cast<int32_t>(std::lrint(std::clamp(value / unit, -2 * kUnitsInReach, 2 * kUnitsInReach)));
  }

  /// The lowest total that may pass, and the lowest from which all do. A short stage's outcomes are few
  /// enough to try.
  static std::pair<int32_t, int32_t> band_of_doubt(const CascadeModel& model,
                                                   const CascadeModel::Stage& stage, double unit) {
    const int32_t threshold = in_units(stage.threshold, unit),
                  error = static_cast<int32_t>(stage.tree_count / 2 + 2);
    std::vector<std::pair<double, int32_t>> outcomes{{0, 0}}, extended;
    for (const auto& tree : model.trees_of(stage)) {
      if (outcomes.size() * (tree.node_count + 1) > kMaxOutcomes)
        return {threshold - error, threshold + error};
      extended.clear();
      for (float leaf : model.leaves.subspan(tree.first_leaf, tree.node_count + 1)) {
        const int32_t units = in_units(leaf, unit);
        for (const auto& [sum, total] : outcomes) extended.emplace_back(sum + leaf, total + units);
      }
      outcomes.swap(extended);
    }
    int32_t lowest_pass = threshold + error, highest_fail = threshold - error;
    for (const auto& [sum, total] : outcomes) {
      if (sum < stage.threshold) {
        highest_fail = std::max(highest_fail, total);
      } else {
        lowest_pass = std::min(lowest_pass, total);
      }
    }
    return {lowest_pass, std::max(lowest_pass, highest_fail + 1)};
  }

  /// Returns the rightmost leaf.
  int32_t add_tree(const CascadeModel& model, const CascadeModel::Tree& tree, double unit) {
    const auto rightmost = [&](int child) {
      while (child > 0) child = model.nodes[tree.first_node + child].right;
      return in_units(model.leaves[tree.first_leaf - child], unit);
    };
    const auto place = [](int child) { return static_cast<uint8_t>(child > 0 ? child : kMaxTreeNodes); };
    for (size_t i = 0; i < tree.node_count; ++i) {
      const size_t index = tree.first_node + i;
      const TreeNode& node = model.nodes[index];
      Op& op = add(model.features[node.feature], model.is_haar() ? model.weights_of(node.feature) : nullptr);
      if (model.is_haar()) {
        op.threshold = model.thresholds[index];
      } else {
        op.subset = static_cast<int32_t>(index * kLbpSubsetWords);
      }
      op.gain = rightmost(node.left) - rightmost(node.right);
      op.node = static_cast<uint8_t>(i);
      op.left = place(node.left);
      op.right = place(node.right);
    }
    return rightmost(model.nodes[tree.first_node].right);
  }
};

}  // namespace mien
