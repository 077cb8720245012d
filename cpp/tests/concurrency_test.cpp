// Threads that share a model get the results of one thread alone. It tells most under ThreadSanitizer.
#include <future>

#include "check.hpp"
#include "mien/find/find.hpp"
#include "soft_models.hpp"

namespace mien::test {
namespace {

constexpr int kCallers = 8;

/// `work(image, threads)` returns numbers. Each caller has its own image, so that mixed-up results show.
template <class Work>
void check_callers_agree(const Work& work) {
  Random random(1);
  std::deque<Picture> pictures;
  for (int caller = 0; caller < kCallers; ++caller) pictures.emplace_back(random, Size{300 + caller, 150});
  std::vector<std::future<std::vector<double>>> results;
  // Declared last, so that an exception releases the callers before their futures wait for them.
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future();
  for (int caller = 0; caller < kCallers; ++caller) {
    results.push_back(std::async(std::launch::async, [&, caller, started] {
      started.wait();
      return work(pictures[caller].view, 1 + caller % 3);
    }));
  }
  start.set_value();
  for (const auto& result : results) result.wait();
  for (int caller = 0; caller < kCallers; ++caller) {
    const std::vector<double> alone = work(pictures[caller].view, 1);
    CHECK_FOR(!alone.empty() && results[caller].get() == alone, caller);
  }
}

TEST(eight_threads_share_a_cascade) {
  Random random(2);
  CascadeRecipe recipe;
  recipe.stages = 9;
  recipe.trees = 3;
  const Cascade cascade(random_cascade(random, recipe));
  check_callers_agree([&](GreyView image, int threads) {
    DetectOptions options;
    options.threads = threads;
    std::vector<double> numbers;
    for (const auto& [box, score, angle] : detect(cascade, image, options))
      numbers.insert(numbers.end(), {box.x, box.y, box.width, box.height, score});
    return numbers;
  });
}

TEST(eight_threads_share_a_soft_cascade_and_the_whole_pipeline) {
  Random random(4);
  const SoftCascade cascade(random_soft_cascade(random));
  const ShapeModel landmarker(random_shape_model(random, {}));
  check_callers_agree([&](GreyView image, int threads) {
    FindOptions options;
    options.min_size = 40, options.min_score = -HUGE_VAL, options.angles = {0, 30};
    options.threads = threads;
    std::vector<double> numbers;
    for (const FoundObject& each : find_objects(cascade, &landmarker, image, options)) {
      numbers.insert(numbers.end(), {each.box.x, each.box.width, each.score, each.angle, each.confidence});
      for (const auto& [x, y] : each.points) numbers.insert(numbers.end(), {x, y});
    }
    return numbers;
  });
}

TEST(eight_threads_share_a_shape_model) {
  Random random(3);
  std::vector<Box> boxes;
  for (int i = 0; i < 40; ++i) boxes.push_back({6.0 * i, 2.0 * i, 50, 60});
  for (int code_bytes : {0, 16}) {
    ShapeRecipe recipe;
    recipe.code_bytes = code_bytes;
    const ShapeModel model(random_shape_model(random, recipe));
    check_callers_agree([&](GreyView image, int threads) {
      FitOptions options;
      options.threads = threads;
      return fit(model, image, boxes, options);
    });
  }
}

}  // namespace
}  // namespace mien::test
