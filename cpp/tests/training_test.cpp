#include "check.hpp"
#include "mien/training/fern_leaves.hpp"
#include "mien/training/leaves.hpp"
#include "mien/training/mine.hpp"
#include "mien/training/stump_search.hpp"
#include "mien/training/variation.hpp"
#include "soft_models.hpp"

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

TEST(float_codes_are_summed_and_moved_as_by_plain_loops_on_any_threads) {
  Random random(5);
  constexpr size_t kSamples = 37, kStride = 64;
  const DescentStep step{0.3f, 0.8f, 0.01f};
  for (size_t ferns : {0, 8, 256, 520}) {
    for (size_t width : {16, 32, 48, 64}) {
      const auto rows = random.integers<uint8_t>(ferns * kStride, 0, kFernLeaves - 1);
      const ReachedLeaves reached{rows.data(), ferns, kSamples, kStride};
      const size_t size = ferns * kFernLeaves * width;
      const auto leaves = random.reals(size, 1), velocities = random.reals(size, 1);
      const auto gradients = random.reals(kSamples * width, 1);
      std::vector<double> sums(kSamples * width), totals(size);
      for (size_t fern = 0; fern < ferns; ++fern) {
        for (size_t i = 0; i < sums.size(); ++i) {
          const size_t at = (fern * kFernLeaves + rows[fern * kStride + i / width]) * width + i % width;
          sums[i] += leaves[at], totals[at] += gradients[i];
        }
      }
      const std::vector<float> found = sum_leaves(reached, leaves.data(), width, 1);
      CHECK(found.size() == sums.size() && found == sum_leaves(reached, leaves.data(), width, 3));
      for (size_t i = 0; i < sums.size(); ++i)
        CHECK_FOR(std::fabs(found[i] - sums[i]) < 1e-3, ferns, width, i);
      auto new_leaves = leaves, new_velocities = velocities;
      descend(reached, gradients.data(), width, step, new_leaves.data(), new_velocities.data(), 3);
      for (size_t i = 0; i < size; ++i) {
        const double velocity = 0.8 * velocities[i] + totals[i];
        CHECK_FOR(std::fabs(new_velocities[i] - velocity) < 1e-4, ferns, width, i);
        CHECK_FOR(std::fabs(new_leaves[i] - (0.99 * leaves[i] - 0.3 * velocity)) < 1e-4, ferns, width, i);
      }
    }
  }
}

/// A patch of 32x28 pixels that shows an object of 16 pixels, with a variation and without.
struct VariedPatch {
  static constexpr int kWidth = 32, kHeight = 28;

  template <class Change>
  explicit VariedPatch(const Change& change) {
    Variation variation{{}, 1, 0, 0, 0, 1, {}, {}, {}, -1, {1e3, 1e3, 1e3, 1e3}, 0};
    change(variation);
    Random random(6);
    const ColourPicture picture(random, {120, 60});
    const ColourOctaves photo = octaves_of(picture.planes());
    const Pose pose{30, 30, 16, 0, 0};
    geometry.cut(photo, pose, plain.data());
    geometry.cut(photo, {70, 30, 16, 0, 0}, beside.data());
    PatchCutter(geometry).cut(photo, pose, variation, varied.data());
  }

  /// Calls `check(x, y, index)` for each pixel of the luma (image 0), Cb (1) or Cr (2).
  template <class Check>
  void for_pixels(int image, const Check& check) const {
    const int width = image ? kWidth / 2 : kWidth, height = image ? kHeight / 2 : kHeight;
    const int offset = image ? geometry.chroma_offset(image - 1) : 0;
    for (int i = 0; i < width * height; ++i) check(i % width, i / width, offset + i);
  }

  const PatchGeometry geometry{{10, 8}, 16, /*has_colour=*/true};
  Buffer<uint8_t> plain = Buffer<uint8_t>::zeroed(geometry.bytes()),
                  beside = Buffer<uint8_t>::zeroed(geometry.bytes()),
                  varied = Buffer<uint8_t>::zeroed(geometry.bytes());
};

TEST(a_plain_variation_changes_nothing_and_a_negative_step_mirrors) {
  const VariedPatch same([](Variation&) {}),
      mirrored([](Variation& change) { change.distortion.step_x = -1; });
  for (int image = 0; image < 3; ++image) {
    const int last = (image ? VariedPatch::kWidth / 2 : VariedPatch::kWidth) - 1;
    same.for_pixels(image, [&](int x, int y, int i) {
      CHECK_FOR(same.varied[i] == same.plain[i] && mirrored.varied[i] == same.plain[i + last - 2 * x], image,
                x, y);
    });
  }
}

TEST(light_and_colour_vary_by_their_formulas) {
  for (const auto& [gain, curve] : {std::pair{0.25f, 0.5f}, {1.25f, -0.75f}, {1.25f, 0.875f}}) {
    const VariedPatch patch([gain = gain, curve = curve](Variation& change) {
      change.gain = gain, change.curve = curve, change.offset = -9;
      change.saturation = 1.5f, change.tint[0] = 20, change.tint[1] = -12;
    });
    const double own_gain = gain, own_curve = curve;
    patch.for_pixels(0, [&](int x, int y, int i) {
      const double level = patch.plain[i],
                   exact = own_gain * (level + own_curve * level * (255 - level) / 256) - 9;
      CHECK_FOR(std::fabs(patch.varied[i] - std::clamp(exact, 0.0, 255.0)) <= 3, own_gain, x, y);
    });
    for (int image : {1, 2}) {
      patch.for_pixels(image, [&](int x, int y, int i) {
        const double tint =
            (image == 1 ? 20 : -12) * patch.varied[2 * y * VariedPatch::kWidth + 2 * x] / 128.0;
        const double exact = 128 + 1.5 * own_gain * (patch.plain[i] - 128) + tint;
        CHECK_FOR(std::fabs(patch.varied[i] - std::clamp(exact, 0.0, 255.0)) <= 1, own_gain, image, x, y);
      });
    }
  }
}

TEST(noise_has_its_deviation_and_differs_by_seed) {
  const auto noisy = [](float seed) {
    return VariedPatch([=](Variation& change) {
      change.gain = 0, change.offset = 100, change.noise = 8, change.seed = seed;
    });
  };
  const VariedPatch patch = noisy(1), other = noisy(kNoiseSeeds - 1);
  constexpr double kPixels = VariedPatch::kWidth * VariedPatch::kHeight;
  double mean = 0, variance = 0, equal = 0;
  patch.for_pixels(0, [&](int, int, int i) {
    const int noise = patch.varied[i] - 100;
    mean += noise / kPixels, variance += noise * noise / kPixels;
    equal += (patch.varied[i] == other.varied[i]) / kPixels;
  });
  CHECK_FOR(std::fabs(mean) < 1 && std::fabs(std::sqrt(variance) - 8) < 0.8 && equal < 0.1, mean, variance,
            equal);
}

TEST(a_cover_hides_its_own_place_and_nothing_else) {
  for (float level : {-1.0f, 200.0f}) {
    const VariedPatch patch([=](Variation& change) {
      change.cover_centre[0] = 0.25f, change.cover_radii[0] = 0.5f, change.cover_radii[1] = 0.25f;
      change.cover_level = level;
    });
    for (int image = 0; image < 3; ++image) {
      const double scale = image ? 2 : 1;
      patch.for_pixels(image, [&](int x, int y, int i) {
        // The distance from the cover's centre, in its radii.
        const double away =
            std::max(std::fabs((x + 0.5) * scale - 20) / 8, std::fabs((y + 0.5) * scale - 14) / 4);
        const int cover = level < 0 || image ? patch.beside[i] : 200 + (patch.beside[i] - 128) / 4;
        if (away < 0.7) CHECK_FOR(patch.varied[i] == cover, level, image, x, y);
        if (away > 1) CHECK_FOR(patch.varied[i] == patch.plain[i], level, image, x, y);
      });
    }
  }
}

TEST(beyond_its_reach_a_patch_repeats_its_edge) {
  const VariedPatch patch([](Variation& change) {
    change.reach[0] = 0.5f, change.reach[1] = 0.25f, change.reach[2] = 0.75f, change.reach[3] = 0.5f;
  });
  for (int image = 0; image < 3; ++image) {
    const int scale = image ? 2 : 1;
    patch.for_pixels(image, [&](int x, int y, int i) {
      const int dx = std::clamp(x, 8 / scale, 28 / scale) - x, dy = std::clamp(y, 10 / scale, 22 / scale) - y;
      CHECK_FOR(patch.varied[i] == patch.plain[i + dy * VariedPatch::kWidth / scale + dx], image, x, y);
    });
  }
}

}  // namespace
}  // namespace mien::test
