// Random soft cascades, written as the arrays of docs/formats.md.
#pragma once

#include "mien/cascade/soft/model.hpp"
#include "models.hpp"

namespace mien::test {

/// Noise in luma, Cb and Cr.
struct ColourPicture {
  ColourPicture(Random& random, Size size)
      : luma(random, size),
        blue(random, {ceil_div(size.width, 2), ceil_div(size.height, 2)}),
        red(random, {blue.view.width, blue.view.height}) {}

  ColourView planes() const { return {luma.view, {blue.view, red.view}}; }
  ImageView image() const {
    return ImageView::ycbcr(luma.view, {blue.view.pixels, red.view.pixels, blue.view.bytes_per_row});
  }

  Picture luma, blue, red;
};

inline ColourOctaves octaves_of(const ColourView& image) {
  Team alone;
  return {image, alone};
}

/// The tests read the first `channels` channels, in the first `pools` pools, and the plane of zeros.
inline std::vector<PlaneTest> random_tests(Random& random, Size cells, int count, int channels = kChannels,
                                           int pools = kPools) {
  const auto cell = [&] {
    const int index = random.between(0, pools * channels);
    const int plane =
        index == pools * channels ? kZeroPlane : index / channels * kChannels + index % channels;
    const int span = cells_across(plane);
    return PlaneCell{uint8_t(plane), uint8_t(random.between(0, cells.width - span)),
                     uint8_t(random.between(0, cells.height - span))};
  };
  std::vector<PlaneTest> tests(count);
  for (PlaneTest& test : tests) test = {cell(), cell(), uint8_t(kByteBias + random.between(-10, 10))};
  return tests;
}

inline void add_tests(Arrays& arrays, const std::vector<PlaneTest>& tests) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(tests.data());
  arrays.add<uint8_t>("tests", {bytes, bytes + tests.size() * sizeof(PlaneTest)});
}

/// `layout` is a row of stage_layouts. The weights of scores and of moves reach as far as is given.
inline void add_expansion(Arrays& arrays, Random& random, const StageLayout& layout, float scores,
                          float moves) {
  for (int row = 0; row <= layout.code_bytes; ++row) {
    arrays.add("expansions", random.reals(layout.views + layout.backgrounds, scores));
    arrays.add("expansions", random.reals(kMoveOutputs * layout.views, moves));
  }
}

inline void add_layout(Arrays& arrays, const StageLayout& layout) {
  arrays.add<int32_t>("stage_layouts",
                      {layout.columns, layout.rows, layout.ferns, layout.code_bytes, layout.views,
                       layout.backgrounds, layout.iterations, layout.settling, layout.mirrors});
}

struct SoftRecipe {
  int channels = kChannels, pools = kPools;
  /// With any roll, the window is square, and turned objects are rejected as upright ones are.
  bool any_roll = false;
  int later_stages = 2, ferns = 20, code_bytes = kCodeStep, views = 3, least_leaf = 0;
};

inline Container random_soft_cascade(Random& random, const SoftRecipe& recipe = {}) {
  Arrays arrays{std::string(SoftCascade::kKind)};
  const int side = random.between(14, 24), checks = random.between(1, 3);
  arrays.set({{"window_width", side},
              {"window_height", recipe.any_roll ? side : side + 4},
              {"scale_factor", 1.3},
              {"min_score", 0},
              {"any_roll_from", recipe.any_roll},
              {"roll_penalty", 0.1},
              {"size_penalty", 0.1},
              {"turns_boxes", 1}});
  const auto rejections = random.integers<int16_t>(checks, -60, 60);
  for (int row = 0; row < kRejectionRows; ++row) arrays.add("rejections", rejections);
  for (int stage = 0; stage <= recipe.later_stages; ++stage) {
    const int columns = random.between(4, 9), rows = recipe.any_roll ? columns : random.between(4, 9);
    StageLayout layout{columns, rows, checks * SoftCascade::kFernsPerCheck, 1, 0, 0, 1, 0, 0};
    if (stage)
      layout = {columns, rows,  recipe.ferns, recipe.code_bytes, recipe.views,
                2,       stage, stage - 1,    stage % 2 == 0};
    add_layout(arrays, layout);
    arrays.add<float>("stage_values", {1.0f * random.between(8, 14), -1, stage ? 1.5f : 0.01f});
    add_tests(arrays, random_tests(random, {columns, rows}, layout.ferns * kFernDepth, recipe.channels,
                                   recipe.pools));
    arrays.add("leaves", random.integers<uint8_t>(layout.ferns * kFernLeaves * layout.code_bytes,
                                                  stage ? recipe.least_leaf : 0, 255));
    add_expansion(arrays, random, layout, 0.02f / recipe.ferns, 0.002f / recipe.ferns);
  }
  return arrays.pack();
}

}  // namespace mien::test
