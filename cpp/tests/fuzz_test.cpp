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

/// Sound soft cascades whose sizes and numbers lie at the limits more often than damage alone would put them
/// there.
class SoftSampler {
 public:
  explicit SoftSampler(Random& random) : random_(random) {
    arrays_.set({{"window_width", window_.width},
                 {"window_height", window_.height},
                 {"scale_factor", mostly(random, 1.4, {1.1, 4.0, 1e300})},
                 {"min_score", 0}});
  }

  Container current() {
    const double any_roll_from = one_of(random_, {0.0, 0.0, 1.0, 1.5 * window_.width});
    arrays_.set({{"any_roll_from", any_roll_from},
                 {"roll_penalty", mostly(random_, 0.1, {0.0, 1e6})},
                 {"size_penalty", mostly(random_, 0.1, {0.0, 1e6})},
                 {"turns_boxes", random_.between(0, 1)}});
    for (int row = 0; row < kRejectionRows; ++row) add_rejections();
    for (int stage = 0; stage < stages_; ++stage) {
      const int columns = cells_along(), rows = !stage && any_roll_from ? columns : cells_along();
      const int iterations = looks();
      const StageLayout layout{columns,
                               rows,
                               ferns_of(stage),
                               stage ? kCodeStep * mostly(random_, 1, {2, 3, 4}) : 1,
                               stage ? components() : 0,
                               stage ? components() : 0,
                               iterations,
                               random_.between(0, iterations - 1),
                               random_.between(0, 1)};
      add_layout(arrays_, layout);
      arrays_.add("stage_values", values_of(stage));
      add_tests(arrays_, random_tests(random_, {columns, rows}, layout.ferns * kFernDepth,
                                      one_of<int>(random_, {kChroma, kChannels, kChannels})));
      add_leaves(layout.ferns * layout.code_bytes);
      const float scores = mostly(random_, 1e-3f, {0.0f, 1.0f, 9e5f});
      add_expansion(arrays_, random_, layout, scores, mostly(random_, 1e-4f, {0.0f, 0.01f, 9e5f}));
    }
    return arrays_.pack();
  }

  /// The layout of mien 0.2, which had no chroma among its planes.
  Container old() {
    add_rejections();
    for (int stage = 0; stage < stages_; ++stage) {
      const Size cells{cells_along(), cells_along()};
      const int scoring = ferns_of(stage), moving = stage ? random_.between(0, 5) : 0;
      arrays_.add<int32_t>("stage_shapes", {cells.width, cells.height, scoring, moving, looks(),
                                            stage ? random_.between(1, 2) : 1});
      arrays_.add("stage_numbers", values_of(stage));
      for (int output = 0; output < kMoveOutputs; ++output)
        arrays_.add<float>("stage_numbers", {mostly(random_, 3e-4f, {0.0f, 0.01f, 1e6f})});
      std::vector<PlaneTest> tests = random_tests(random_, cells, (scoring + moving) * kFernDepth, kChroma);
      for (PlaneTest& test : tests) {
        for (uint8_t* plane : {&test.a.plane, &test.b.plane})
          *plane = static_cast<uint8_t>(*plane / kChannels * kChroma + *plane % kChannels);
      }
      add_tests(arrays_, tests);
      add_leaves(scoring + moving * kMoveOutputs);
    }
    return arrays_.pack();
  }

 private:
  int side() { return mostly(random_, random_.between(8, 30), {6, 7, 100, 256}); }
  int cells_along() { return mostly(random_, random_.between(4, 9), {4, 5, 33, kMaxWindowCells}); }
  int looks() { return mostly(random_, random_.between(1, 2), {SoftCascade::kMaxIterations}); }
  int components() { return mostly(random_, random_.between(1, 5), {kMaxComponents}); }
  int ferns_of(int stage) {
    return stage ? mostly(random_, random_.between(1, 20), {0, 257}) : checks_ * SoftCascade::kFernsPerCheck;
  }

  /// The object's size, the threshold and the unit of the score.
  std::vector<float> values_of(int stage) {
    const float most_pixels =
        stage ? 2 * kMaxWindowCells : std::min(3 * std::min(window_.width, window_.height), 40);
    return {mostly(random_, 1.0f * random_.between(8, 14), {4.0f, most_pixels}),
            mostly(random_, -1.0f, {-1e6f, -1e6f, 1e6f}), mostly(random_, 0.01f, {0.0f, 1e6f, -1e6f})};
  }

  void add_rejections() {
    arrays_.add("rejections", random_.integers<int16_t>(checks_, mostly(random_, -200, {INT16_MIN}), 0));
  }

  /// With every leaf near its top, each iteration moves the same way, and poses drift as far as they can.
  void add_leaves(int bytes_per_leaf) {
    arrays_.add("leaves",
                random_.integers<uint8_t>(bytes_per_leaf * kFernLeaves, mostly(random_, 0, {200}), 255));
  }

  Random& random_;
  Arrays arrays_{std::string(SoftCascade::kKind)};
  const Size window_{side(), side()};
  const int checks_ = mostly(random_, random_.between(1, 3), {0, 40});
  const int stages_ = mostly<int>(random_, random_.between(1, 3), {kMaxSoftStages});
};

Container sample_soft_cascade(Random& random) { return SoftSampler(random).current(); }
Container sample_old_soft_cascade(Random& random) { return SoftSampler(random).old(); }

/// Takes an image of its own, a few of the smallest objects across, so that every window gets some work.
void run(const SoftCascade& model, GreyView, Random& random) {
  const double zoom = mostly(random, 1.0, {0.25, 0.5, 3.0});
  const auto side = [&](int window) {
    return mostly(random, random.between(1, static_cast<int>(2.5 * zoom * window)), {1, 2});
  };
  const Size size{side(model.window.width), side(model.window.height)};
  ColourPicture picture(random, size);
  if (random.between(0, 1)) picture.luma.blot(random);
  const Picture packed(random, {3 * size.width, size.height});
  const ImageView image = one_of<ImageView>(
      random, {picture.luma.view, picture.image(),
               ImageView::rgb(packed.view.pixels, size.width, size.height, 3 * size.width)});
  DetectOptions options;
  options.min_score = -HUGE_VAL;
  options.min_size = std::ceil(zoom * model.window.width);
  options.max_size = *options.min_size * mostly(random, 100.0, {1.0, 1.5});
  options.group = random.between(0, 3);
  options.threads = mostly(random, 1, {2});
  options.angles = {mostly(random, 0.0, {90.0, 180.0})};
  if (random.between(0, 1)) options.angles.push_back(random.real(180));
  for (const auto& [box, score, angle] : detect(model, image, options))
    CHECK(std::isfinite(score + angle + box.x + box.y + box.width + box.height));
  const std::vector<ImageView> crops(mostly(random, 1, {0, 9, 70}), image);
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

TEST(damaged_soft_cascades_in_the_old_layout) { fuzz_container<SoftCascade>(sample_old_soft_cascade); }

TEST(sound_soft_cascades_at_the_limits_load_and_run) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Random random(seed);
    run(SoftCascade(seed % 2 ? sample_old_soft_cascade(random) : sample_soft_cascade(random)), {}, random);
  }
}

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
