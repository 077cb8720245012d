#include "check.hpp"
#include "mien/training/leaves.hpp"
#include "mien/training/mine.hpp"
#include "mien/training/stump_search.hpp"
#include "models.hpp"

namespace mien::test {
namespace {

TEST(a_team_runs_each_task_once) {
  std::vector<int> runs(50);
  Team::gather(3, [&](Team& team) {
    for (size_t count = 0; count <= runs.size(); ++count)
      team.for_each(count, [&](size_t task) { ++runs[task]; });
  });
  for (size_t task = 0; task < runs.size(); ++task)
    CHECK_FOR(runs[task] == static_cast<int>(runs.size() - task), task);
}

TEST(grown_splits_lead_each_sample_to_its_leaf_and_leaves_shrink_the_residuals) {
  constexpr int pool = 9, trees = 5, candidates = 7, coordinates = 18;
  constexpr size_t samples = 8 * kSampleBlock;
  for (int depth : {1, 4, kMaxGrownDepth}) {
    Random random(depth);
    const int nodes = (1 << depth) - 1;
    const auto pixels = random.integers<uint8_t>(pool * samples, 0, 255);
    auto residuals = random.reals(samples * coordinates, 1);
    std::vector<float> sketch(samples * kSketchStep, 1), leaves(trees * (nodes + 1) * coordinates);
    for (size_t i = 0; i < samples; ++i)
      std::copy_n(&residuals[i * coordinates], kSketchStep - 1, &sketch[i * kSketchStep]);
    std::vector<SplitCandidate> proposals(trees * depth * candidates);
    for (SplitCandidate& each : proposals) {
      each = {int16_t(random.between(0, pool - 1)), int16_t(random.between(0, pool - 1)),
              int16_t(random.between(-50, 50))};
    }
    std::vector<uint8_t> searched(trees * samples / kSampleBlock, 1), reached(trees * samples);
    std::vector<int16_t> splits(trees * 3 * nodes);
    const LeafRule rule{0.5f, 1, 2};
    grow_trees(
        {samples, pool, trees, depth, candidates, pixels.data(), kSketchStep, sketch.data(), proposals.data(),
         searched.data(), rule, false, nullptr, nullptr, splits.data(), reached.data()},
        2);
    fit_leaves({samples, coordinates, trees, nodes + 1, reached.data(), nullptr, rule, residuals.data(),
                leaves.data()},
               2);
    for (size_t i = 0; i < samples; ++i) {
      for (int tree = 0; tree < trees; ++tree) {
        const int16_t* split = &splits[tree * 3 * nodes];
        int node = 0;
        while (node < nodes) {
          node = 2 * node + 2 -
                 (pixels[split[node] * samples + i] - pixels[split[nodes + node] * samples + i] >
                  split[2 * nodes + node]);
        }
        CHECK_FOR(reached[tree * samples + i] == node - nodes, depth, tree, i);
      }
      // The sketch was the residuals themselves, so both must have taken the same steps.
      CHECK_FOR(std::fabs(sketch[i * kSketchStep + 3] - residuals[i * coordinates + 3]) < 1e-4f, depth, i);
    }
  }
}

TEST(training_values_decide_as_a_window_does) {
  for (bool haar : {true, false}) {
    Random random(haar);
    CascadeRecipe recipe;
    recipe.window = {31, 19}, recipe.lbp = !haar, recipe.tilted = haar;
    const Cascade cascade(random_cascade(random, recipe));
    const int count = 300;
    const Picture crops(random, {31, 19 * count});
    const FeatureSet features(cascade.window, cascade.features, haar ? cascade.weights.data() : nullptr);
    const WindowSet windows(crops.pixels.data(), count, cascade.window, haar, true, 2);
    std::vector<int32_t> chosen;
    for (const TreeNode& node : cascade.nodes) chosen.push_back(node.feature);
    std::vector<float> values(chosen.size() * count), losses(chosen.size()), weights(count, 1);
    feature_values(features, windows, chosen, values.data(), 2);
    for (int i = 0; i < count; ++i) {
      double sum = 0;
      for (const auto& tree : cascade.trees_of(cascade.stages[0])) {
        const size_t node = tree.first_node;
        const float value = values[node * count + i];
        const bool left = haar ? value < cascade.thresholds[node]
                               : cascade.subsets[node * 8 + int(value) / 32] >> int(value) % 32 & 1;
        sum +=
            cascade.leaves[tree.first_leaf - (left ? cascade.nodes[node].left : cascade.nodes[node].right)];
      }
      CHECK_FOR(sum == Window(cascade, crops.view.crop({0, 19 * i, 31, 19})).stage_sum(cascade.stages[0]),
                haar, i);
    }
    rate_features(features, windows, chosen, {weights.data(), 101, false, 64}, losses.data(), 2);
    for (float loss : losses) CHECK_FOR(loss > 0 && loss <= 101.01f / count, haar, loss);
  }
}

TEST(mined_crops_are_accepted_by_the_cascade) {
  size_t total = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    Random random(seed);
    CascadeRecipe recipe;
    recipe.window = {13, 11};
    const Cascade cascade(random_cascade(random, recipe));
    const Picture picture(random, {70, 50});
    const Mined mined = mine(cascade, {picture.view, {}, {}, 0.4, 1.2, 20, seed});
    for (size_t at = 0; at < mined.crops.size(); at += 13 * 11, ++total) {
      CHECK_FOR(Window(cascade, {&mined.crops[at], 13, 11, 13}).score() >= 0, seed, at);
    }
  }
  CHECK(total > 20);
}

}  // namespace
}  // namespace mien::test
