// A damaged model must throw ModelError as it loads, or else run. It tells most under ASan and UBSan.
// MIEN_FUZZ_ROUNDS sets the number of damaged files per test and instruction set.
#include <cstdlib>

#include "check.hpp"
#include "mien/cascade/detect.hpp"
#include "mien/shape/dlib_format.hpp"
#include "mien/shape/dlib_writer.hpp"
#include "mien/shape/fit.hpp"
#include "models.hpp"
#include "mutate.hpp"
#include "soft_models.hpp"

namespace mien::test {
namespace {

// A kind of model needs a sample, a `run` and a TEST that calls `fuzz_container`.

Container sample_cascade(Random& random) {
  CascadeRecipe recipe;
  recipe.window = {random.between(6, 30), random.between(6, 30)};
  recipe.lbp = random.between(0, 2) == 0;
  recipe.tilted = random.between(0, 1);
  recipe.stages = random.between(1, 6);
  recipe.trees = random.between(1, 3);
  recipe.nodes = random.between(1, 3);
  return random_cascade(random, recipe);
}

void run(const Cascade& cascade, GreyView image, Random&) {
  DetectOptions options;
  options.min_score = -HUGE_VAL;
  for (const auto& [box, score, angle] : detect(cascade, image, options))
    CHECK(std::isfinite(score) && angle == 0 && box.x + box.width <= image.width &&
          box.y + box.height <= image.height);
  CHECK(!std::isnan(classify(cascade, image)));
}

/// Mostly a usual value, and now and then one of the limits of the format.
template <class T>
T mostly(Random& random, T usual, std::initializer_list<T> limits) {
  return random.between(0, 7) ? usual : one_of(random, limits);
}

/// A sound model whose sizes and numbers lie at the limits more often than damage alone would put them there.
Container sample_soft_cascade(Random& random) {
  Arrays arrays{std::string(SoftCascade::kKind)};
  const auto side = [&] { return mostly(random, random.between(8, 30), {6, 7, 100, 256}); };
  const auto cells_along = [&] { return mostly(random, random.between(4, 9), {4, 5, 33, kMaxWindowCells}); };
  const Size window{side(), side()};
  const int checks = mostly(random, random.between(1, 3), {0, 40});
  arrays.set({{"window_width", window.width},
              {"window_height", window.height},
              {"scale_factor", mostly(random, 1.4, {1.1, 4.0, 1e300})},
              {"min_score", 0}});
  arrays.add("rejections", random.integers<int16_t>(checks, mostly(random, -200, {INT16_MIN}), 0));
  const int stages = mostly<int>(random, random.between(1, 3), {SoftCascade::kMaxStages});
  for (int stage = 0; stage < stages; ++stage) {
    const Size cells{cells_along(), cells_along()};
    const int scoring =
        stage ? mostly(random, random.between(1, 20), {0, 257}) : checks * SoftCascade::kFernsPerCheck;
    const int moving = stage ? random.between(0, 5) : 0;
    arrays.add<int32_t>("stage_shapes", {cells.width, cells.height, scoring, moving,
                                         mostly(random, random.between(1, 2), {SoftCascade::kMaxIterations}),
                                         stage ? random.between(1, 2) : 1});
    const float most_pixels =
        stage ? 2 * kMaxWindowCells : std::min(3 * std::min(window.width, window.height), 40);
    const float threshold = mostly(random, -1.0f, {-1e6f, -1e6f, 1e6f});
    arrays.add<float>("stage_numbers",
                      {mostly(random, 1.0f * random.between(8, 14), {4.0f, most_pixels}), threshold});
    arrays.add<float>("stage_numbers", {mostly(random, 0.01f, {0.0f, 1e6f, -1e6f})});
    for (int output = 0; output < kMoveOutputs; ++output)
      arrays.add<float>("stage_numbers", {mostly(random, 3e-4f, {0.0f, 0.01f, 1e6f})});
    const std::vector<PlaneTest> tests = random_tests(random, cells, (scoring + moving) * kFernDepth);
    const auto* bytes = reinterpret_cast<const uint8_t*>(tests.data());
    arrays.add<uint8_t>("tests", {bytes, bytes + tests.size() * sizeof(PlaneTest)});
    // With every leaf near its top, each iteration moves the same way, and poses drift as far as they can.
    arrays.add("leaves", random.integers<uint8_t>((scoring + moving * kMoveOutputs) * kFernLeaves,
                                                  mostly(random, 0, {200}), 255));
  }
  return arrays.pack();
}

/// Takes an image of its own, a few of the smallest objects across, so that every window gets some work.
void run(const SoftCascade& model, GreyView, Random& random) {
  const double zoom = mostly(random, 1.0, {0.25, 0.5, 3.0});
  const auto side = [&](int window) {
    return mostly(random, random.between(1, static_cast<int>(2.5 * zoom * window)), {1, 2});
  };
  Picture picture(random, {side(model.window.width), side(model.window.height)});
  if (random.between(0, 1)) picture.blot(random);
  DetectOptions options;
  options.min_score = -HUGE_VAL;
  options.min_size = std::ceil(zoom * model.window.width);
  options.max_size = *options.min_size * mostly(random, 100.0, {1.0, 1.5});
  options.group = random.between(0, 3);
  options.threads = mostly(random, 1, {2});
  options.angles = {mostly(random, 0.0, {90.0, 180.0})};
  if (random.between(0, 1)) options.angles.push_back(random.real(180));
  for (const auto& [box, score, angle] : detect(model, picture.view, options))
    CHECK(std::isfinite(score + angle + box.x + box.y + box.width + box.height));
  const std::vector<ImageView> crops(mostly(random, 1, {0, 9, 70}), picture.view);
  for (float score : classify(model, crops)) CHECK(std::isfinite(score));
}

ShapeRecipe small_shape_recipe(Random& random) {
  ShapeRecipe recipe;
  recipe.points = random.between(1, 9);
  recipe.pool = random.between(1, 20);
  recipe.trees = random.between(1, 5);
  recipe.depth = random.between(1, 3);
  return recipe;
}

Container sample_shape_model(Random& random) {
  ShapeRecipe recipe = small_shape_recipe(random);
  recipe.code_bytes = 16 * random.between(0, 2);
  recipe.starts = random.between(1, 3);
  recipe.as_dlib = random.between(0, 1);
  return random_shape_model(random, recipe);
}

void run(const ShapeModel& model, GreyView image, Random&) {
  const std::vector<Box> boxes{{4, 4, 30, 30}, {-20, 10, 90, 70}};
  CHECK(fit(model, image, boxes).size() == boxes.size() * model.mean.size());
}

/// `damaged(random)` returns a container, or throws ModelError. Each round has its own seed.
template <class Model, class Damaged>
void fuzz(const Damaged& damaged) {
  const char* setting = std::getenv("MIEN_FUZZ_ROUNDS");
  const int rounds = setting ? std::stoi(setting) : 1500;
  Random noise(0);
  Picture picture(noise, {47, 38});
  picture.blot(noise);
  int loaded = 0;
  for (int round = 0; round < rounds; ++round) {
    Random random(round * 8 + static_cast<int>(static_cast<Target>(active_target())));
    std::optional<Model> model;
    try {
      model.emplace(damaged(random));
      ++loaded;
      run(*model, picture.view, random);
    } catch (const std::exception& error) {
      CHECK_FOR(!model && dynamic_cast<const ModelError*>(&error), round, error.what());
    }
  }
  // Damage that is always or never refused would leave the kernels or the checks untried.
  CHECK_FOR(loaded > 0 && loaded < rounds, loaded);
}

template <class Model>
void fuzz_container(Container (*sample)(Random&)) {
  fuzz<Model>([&](Random& random) {
    Container container = sample(random);
    if (random.between(0, 2)) {
      for (int left = random.between(1, 4); left--;) container = mutate_array(random, container);
      return container;
    }
    Bytes bytes = bytes_of(container);
    for (int left = random.between(1, 3); left--;) mutate_bytes(random, bytes);
    if (random.between(0, 7)) reseal(bytes);
    return Container::from_bytes(bytes);
  });
}

/// `original` with the arrays that a .dat file holds replaced by those of `file`.
Container with_dlib_arrays(const Container& original, const Bytes& file) {
  const DlibArrays read = DlibReader(file).read();
  std::vector<NamedArray> arrays = original.arrays();
  for (const NamedArray& fresh :
       {NamedArray::of("mean_shape", read.mean_shape), NamedArray::of("levels", read.levels),
        NamedArray::of("anchors", read.anchors), NamedArray::of("offsets", read.offsets),
        NamedArray::of("splits", read.splits), NamedArray::of("leaves", read.leaves)}) {
    *std::find_if(arrays.begin(), arrays.end(), [&](auto& old) { return old.name == fresh.name; }) = fresh;
  }
  return Container::pack(arrays);
}

TEST(damaged_cascades) { fuzz_container<Cascade>(sample_cascade); }

TEST(damaged_soft_cascades) { fuzz_container<SoftCascade>(sample_soft_cascade); }

TEST(damaged_shape_models) { fuzz_container<ShapeModel>(sample_shape_model); }

TEST(damaged_dlib_files) {
  fuzz<ShapeModel>([](Random& random) {
    ShapeRecipe recipe = small_shape_recipe(random);
    recipe.as_dlib = true;
    const ShapeModel model(random_shape_model(random, recipe));
    Bytes bytes = DlibWriter().write(model);
    for (int left = random.between(1, 3); left--;) mutate_bytes(random, bytes);
    // A copy has no spare capacity, in which a read past the end would go unseen.
    return with_dlib_arrays(model.container, Bytes(bytes));
  });
}

}  // namespace
}  // namespace mien::test
