#include "mien/cascade/classic/scan.hpp"

#include "check.hpp"
#include "models.hpp"

namespace mien::test {
namespace {

/// Visits each window of each level in turn, and adds up the work in `cost`.
std::vector<Hit> plain_scan(const CascadeModel& model, GreyView image, const PyramidOptions& pyramid,
                            ScanCost& cost) {
  std::vector<Hit> hits;
  const Size window = model.window;
  for (const PyramidLevel& level : plan_pyramid({image.width, image.height}, window, pyramid)) {
    const GreyImage resized = resize(image, level.size);
    const int step = level.scale < 2 ? 2 : 1;
    for (int y = 0; y + window.height <= level.size.height; y += step) {
      for (int x = 0; x + window.width <= level.size.width; x += step) {
        const Window one(model, resized.view().crop({x, y, window.width, window.height}));
        if (!one.has_contrast()) continue;
        size_t passed = 0;
        double sum = 0;
        for (const auto& stage : model.stages) {
          for (const auto& tree : model.trees_of(stage)) cost.features += tree.node_count;
          sum = one.stage_sum(stage);
          if (sum < stage.threshold) break;
          ++passed;
        }
        if (passed == model.stages.size()) hits.push_back({level.to_image(x, y), sum, level.scale, {x, y}});
        if (passed == 0 && model.skips_after_reject) x += step;
      }
    }
  }
  return hits;
}

/// Returns the number of hits.
size_t compare_scans(unsigned seed, const CascadeRecipe& recipe, Size size, double scale_factor = 2.1) {
  Random random(seed);
  const Cascade cascade(random_cascade(random, recipe));
  Picture picture(random, size);
  if (seed % 2) picture.blot(random);
  ScanOptions options;
  options.pyramid.scale_factor = scale_factor;
  ScanCost expected_cost;
  const auto expected = plain_scan(cascade, picture.view, options.pyramid, expected_cost);
  for (bool exact : {false, true}) {
    options.exact_sums = exact;
    options.threads = exact ? 3 : 1;
    ScanCost cost;
    const auto hits = scan(cascade, picture.view, options, &cost);
    CHECK_FOR(hits.size() == expected.size(), seed, hits.size(), expected.size());
    CHECK_FOR(cost.features == expected_cost.features, seed, cost.features, expected_cost.features);
    for (size_t i = 0; i < hits.size(); ++i) {
      CHECK_FOR(std::memcmp(&hits[i].box, &expected[i].box, sizeof(Rect)) == 0, seed, i);
      CHECK_FOR(std::fabs(hits[i].sum - expected[i].sum) <= (exact ? 0 : 1e-5), seed, i);
    }
  }
  return expected.size();
}

TEST(random_cascades_find_what_single_windows_find) {
  int with_hits = 0;
  for (unsigned seed = 0; seed < 48; ++seed) {
    Random random(seed);
    CascadeRecipe recipe;
    recipe.window = {random.between(5, 30), random.between(5, 30)};
    recipe.lbp = seed % 3 == 0;
    recipe.tilted = seed % 3 == 1;
    recipe.skips = random.between(0, 2);
    recipe.stages = random.between(1, 7);
    recipe.trees = random.between(2, 14);
    recipe.nodes = random.between(0, 1) ? 1 : random.between(2, 9);
    with_hits += compare_scans(seed, recipe, {random.between(70, 130), random.between(64, 80)}) > 0;
  }
  CHECK_FOR(with_hits >= 44, with_hits);
}

TEST(sums_on_the_threshold_are_decided_exactly) {
  for (int trees : {4, 12, 40}) {
    CascadeRecipe recipe;
    recipe.trees = trees;
    recipe.ties = true;
    CHECK(compare_scans(trees, recipe, {90, 70}) > 0);
  }
}

TEST(every_width_is_scanned_to_its_edge) {
  CascadeRecipe recipe;
  recipe.window = {6, 5};
  recipe.tilted = true;
  recipe.stages = 2;
  size_t hits = 0;
  for (int width = 1; width <= 127; ++width) hits += compare_scans(width, recipe, {width, 12});
  CHECK_FOR(hits > 1000, hits);
}

TEST(tiles_and_bands_join_without_seams) {
  for (bool lbp : {false, true}) {
    CascadeRecipe recipe;
    recipe.window = {9, 7};
    recipe.lbp = lbp;
    recipe.tilted = true;
    CHECK(compare_scans(2, recipe, {1200, 36}) > 0);
    CHECK(compare_scans(4, recipe, {36, 600}) > 0);
  }
}

TEST(large_windows_do_not_wrap) {
  int with_hits = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    CascadeRecipe recipe;
    recipe.window = seed < 6 ? Size{kMaxWindowSide, kMaxWindowSide} : Size{131, 77};
    recipe.lbp = seed % 3 == 0;
    recipe.tilted = seed % 3 == 1;
    recipe.stages = 2;
    recipe.trees = 12;
    with_hits += compare_scans(seed, recipe, {recipe.window.width + 36, recipe.window.height + 8}) > 0;
  }
  CHECK_FOR(with_hits >= 8, with_hits);
}

TEST(the_largest_trees_run) {
  CascadeRecipe recipe;
  recipe.trees = 3;
  recipe.nodes = kMaxTreeNodes;
  CHECK(compare_scans(2, recipe, {70, 50}, 1.2) > 0);
}

}  // namespace
}  // namespace mien::test
