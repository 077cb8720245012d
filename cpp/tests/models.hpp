// Random models, written as the arrays of docs/formats.md.
#pragma once

#include <deque>

#include "mien/cascade/classic/window.hpp"
#include "random.hpp"

namespace mien::test {

/// Collects arrays for a container. Adding to a name again appends.
class Arrays {
 public:
  explicit Arrays(const std::string& kind) { add<uint8_t>("kind", {kind.begin(), kind.end()}); }

  template <class T>
  void add(const std::string& name, const std::vector<T>& values) {
    auto found = std::find_if(stored_.begin(), stored_.end(), [&](auto& one) { return one.name == name; });
    Stored& array =
        found == stored_.end() ? stored_.emplace_back(Stored{name, ElementType::of<T>(), {}}) : *found;
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    std::copy_n(bytes, values.size() * sizeof(T), std::back_inserter(array.bytes));
  }

  void set(std::initializer_list<std::pair<const char*, double>> numbers) {
    for (const auto& [name, value] : numbers) add<double>(name, {value});
  }

  Container pack() const {
    std::vector<NamedArray> arrays;
    for (const auto& [name, type, bytes] : stored_)
      arrays.push_back({name, type, bytes.data(), bytes.size() / type.size});
    return Container::pack(arrays);
  }

 private:
  struct Stored {
    std::string name;
    ElementType type;
    std::vector<uint8_t> bytes;
  };
  std::deque<Stored> stored_;
};

struct CascadeRecipe {
  Size window = {20, 20};
  bool lbp = false, tilted = false, skips = true;
  int stages = 4, trees = 6, nodes = 1;
  /// Leaves in tenths put many sums on or next to their stage's threshold.
  bool ties = false;
};

/// A rectangle that fits the window when it is repeated `across` by `down` times.
inline Rect random_cell(Random& random, Size window, bool tilted, int across, int down) {
  for (;;) {
    const int most = random.between(0, 1) ? 6 : kMaxWindowSide;
    const Rect cell{random.between(0, window.width), random.between(0, window.height),
                    random.between(1, std::min(most, window.width / across)),
                    random.between(1, std::min(most, window.height / down))};
    if (fits({cell.x, cell.y, across * cell.width, down * cell.height}, tilted, window)) return cell;
  }
}

/// Adds an edge, a line, a checkerboard, or unrelated rectangles with fractional weights.
inline void add_haar_feature(Arrays& arrays, Random& random, Size window, bool tilted) {
  const int kind = random.between(0, 3), across = kind == 1 ? 3 : kind == 3 ? 1 : 2, down = kind == 2 ? 2 : 1;
  const Rect cell = random_cell(random, window, tilted, across, down);
  const Corner beside = corners(cell, tilted)[1], diagonal = corners(cell, tilted)[3];
  Rect rects[3] = {{cell.x, cell.y, across * cell.width, down * cell.height},
                   {beside.x, beside.y, cell.width, cell.height},
                   {}};
  std::vector<float> weights{-1, static_cast<float>(across), 0};
  if (kind == 2) {
    rects[1] = cell;
    rects[2] = {diagonal.x, diagonal.y, cell.width, cell.height};
    weights[2] = 2;
  } else if (kind == 3) {
    rects[1] = random_cell(random, window, tilted, 1, 1);
    weights[1] = 1.01f * static_cast<float>(cell.width * cell.height) /
                 static_cast<float>(rects[1].width * rects[1].height);
  }
  for (const Rect& rect : rects) arrays.add<int32_t>("features", {rect.x, rect.y, rect.width, rect.height});
  arrays.add<int32_t>("features", {tilted});
  arrays.add("weights", weights);
  arrays.add<float>("node_thresholds", {random.real(0.004f)});
}

inline void add_lbp_feature(Arrays& arrays, Random& random, Size window) {
  const Rect cell = random_cell(random, window, false, 3, 3);
  arrays.add<int32_t>("features", {cell.x, cell.y, cell.width, cell.height, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  for (int word = 0; word < kLbpSubsetWords; ++word) arrays.add<uint32_t>("node_subsets", {random.bits()});
}

/// Each node after the root hangs from a random free side of an earlier one. Leaves take the other sides.
inline std::vector<int32_t> random_tree(Random& random, int nodes, int first_feature) {
  std::vector<int32_t> records(3 * nodes), free_sides;
  for (int node = 0; node < nodes; ++node) {
    if (node) {
      const auto side = free_sides.begin() + random.between(0, node);
      records[*side] = node;
      free_sides.erase(side);
    }
    free_sides.insert(free_sides.end(), {3 * node, 3 * node + 1});
    records[3 * node + 2] = first_feature + node;
  }
  for (int leaf = 0; leaf <= nodes; ++leaf) records[free_sides[leaf]] = -leaf;
  return records;
}

/// Each stage passes about half of the windows.
inline Container random_cascade(Random& random, const CascadeRecipe& recipe) {
  Arrays arrays("cascade");
  arrays.set({{"window_width", recipe.window.width},
              {"window_height", recipe.window.height},
              {"feature_type", recipe.lbp},
              {"grey_formula", 0},
              {"contrast_floor", 10},
              {"dense_from_scale", 2},
              {"skips_after_reject", recipe.skips},
              {"scale_factor", 1.3},
              {"min_score", 1}});
  for (const char* name : {"weights", "node_thresholds"}) arrays.add<float>(name, {});
  arrays.add<uint32_t>("node_subsets", {});
  for (int stage = 0, features = 0; stage < recipe.stages; ++stage) {
    for (int tree = 0; tree < recipe.trees; ++tree) {
      const int nodes = random.between((recipe.nodes + 1) / 2, recipe.nodes);
      arrays.add<int32_t>("tree_sizes", {nodes});
      arrays.add("nodes", random_tree(random, nodes, features));
      for (int node = 0; node < nodes; ++node, ++features) {
        if (recipe.lbp) {
          add_lbp_feature(arrays, random, recipe.window);
        } else {
          add_haar_feature(arrays, random, recipe.window, recipe.tilted && random.between(0, 1));
        }
      }
      const float size =
          recipe.ties ? 0.1f * static_cast<float>(random.between(1, 3)) : 1 + random.real(0.5f);
      for (int leaf = 0; leaf <= nodes; ++leaf) arrays.add<float>("leaves", {leaf % 2 ? size : -size});
    }
    arrays.add<int32_t>("stage_sizes", {recipe.trees});
    arrays.add<float>("stage_thresholds", {recipe.ties ? 1e-5f : -0.3f});
  }
  return arrays.pack();
}

struct ShapeRecipe {
  int points = 5, levels = 3, pool = 40, trees = 20, depth = 3, code_bytes = 0, starts = 1;
  bool as_dlib = false;
};

inline void add_coded_leaves(Arrays& arrays, Random& random, const ShapeRecipe& recipe) {
  const int bytes = recipe.code_bytes, coordinates = 2 * recipe.points, words = bytes / 2;
  for (int leaf = 0; leaf < recipe.trees << recipe.depth; ++leaf) {
    arrays.add("codes", random.integers<uint8_t>(bytes - 2, 0, 255));
    arrays.add("codes", random.integers<uint8_t>(2, 0, 100));
  }
  std::vector<float> scales = random.reals(2 * bytes, 1e-8f);
  for (int code = 1; code <= 4; ++code) scales[code * words - 1] = 0;  // The multiplier's word.
  arrays.add("scales", scales);
  arrays.add("directions", random.integers<int16_t>(2 * bytes * coordinates, -4000, 4000));
  arrays.add("constants", random.reals(coordinates, 0.01f));
}

inline Container random_shape_model(Random& random, const ShapeRecipe& recipe) {
  const int coordinates = 2 * recipe.points, nodes = (1 << recipe.depth) - 1;
  Arrays arrays("shape model");
  arrays.set({{"grey_formula", recipe.as_dlib},
              {"box_inset", recipe.as_dlib},
              {"clamps", !recipe.as_dlib},
              {"equalises", 0},
              {"rotates_leaves", !recipe.as_dlib},
              {"default_starts", recipe.starts}});
  arrays.add("mean_shape", random.reals(coordinates, 0.4f, 0.5f));
  arrays.add("other_starts", random.reals((recipe.starts - 1) * coordinates, 0.4f, 0.5f));
  for (const char* name : {"leaves", "scales", "constants"}) arrays.add<float>(name, {});
  arrays.add<uint8_t>("codes", {});
  arrays.add<int16_t>("directions", {});
  for (int level = 0; level < recipe.levels; ++level) {
    arrays.add<int32_t>("levels", {recipe.pool, recipe.trees, recipe.depth, recipe.code_bytes});
    arrays.add("anchors", random.integers<int32_t>(recipe.pool, 0, recipe.points - 1));
    arrays.add("offsets", random.reals(2 * recipe.pool, 0.3f));
    for (int tree = 0; tree < recipe.trees; ++tree) {
      arrays.add("splits", random.integers<int16_t>(2 * nodes, 0, recipe.pool - 1));
      arrays.add("splits", random.integers<int16_t>(nodes, -40, 40));
    }
    if (recipe.code_bytes) {
      add_coded_leaves(arrays, random, recipe);
    } else {
      arrays.add("leaves", random.reals(recipe.trees * (nodes + 1) * coordinates, 0.01f));
    }
  }
  return arrays.pack();
}

}  // namespace mien::test
