#include <map>

#include "check.hpp"
#include "mien/cascade/detect.hpp"
#include "mien/training/fern_search.hpp"
#include "soft_models.hpp"

namespace mien::test {
namespace {

uint8_t nearest_on(GreyView image, int x, int y) {
  return image.row(std::clamp(y, 0, image.height - 1))[std::clamp(x, 0, image.width - 1)];
}

TEST(halving_averages_each_square_at_every_width) {
  Random random(1);
  for (int width = 4; width < 270; ++width) {
    const Picture picture(random, {width, 5});
    const Octaves octaves(picture.view, 2);
    const auto [half, scale] = octaves.for_step(2);
    CHECK(scale == 2 && half.width == width / 2 && half.height == 2);
    for (int i = 0; i < half.width * half.height; ++i) {
      const int x = i % half.width, y = i / half.width;
      int sum = 2;
      for (int k = 0; k < 4; ++k) sum += picture.view.row(2 * y + k / 2)[2 * x + k % 2];
      CHECK_FOR(half.row(y)[x] == sum / 4, width, x);
    }
  }
}

TEST(warping_is_bilinear_and_repeats_the_edges) {
  Random random(2);
  for (int round = 0; round < 400; ++round) {
    const Picture picture(random, {random.between(1, 90), random.between(1, 90)});
    // Pixel centres then fall on sixteenths, so that no place is rounded.
    const auto eighths = [&](int low, int high) { return random.between(8 * low, 8 * high) / 8.0f; };
    const float a = eighths(-1, 1) * (round % 2 ? 1 : 2), b = round % 2 ? eighths(-1, 1) : 0;
    const Placement at{eighths(-10, 70), eighths(-10, 70), a, b, -b, a};
    const Size size{kWarpRun * random.between(1, 5), kWarpRows * random.between(1, 9)};
    std::vector<uint8_t> out(size.width * size.height);
    warp(Octaves(picture.view, 1), at, size, out.data());
    for (size_t i = 0; i < out.size(); ++i) {
      const float u = i % size.width + 0.5f, v = i / size.width + 0.5f;
      const double x = at.x_of(u, v) - 0.5, y = at.y_of(u, v) - 0.5;
      double exact = 0;
      for (int k = 0; k < 4; ++k) {
        const int column = int(std::floor(x)) + k % 2, row = int(std::floor(y)) + k / 2;
        exact +=
            nearest_on(picture.view, column, row) * (1 - std::fabs(x - column)) * (1 - std::fabs(y - row));
      }
      CHECK_FOR(std::fabs(out[i] - exact) <= 0.5, round, i);
    }
  }
}

TEST(a_quarter_turn_moves_whole_pixels) {
  Random random(3);
  const Picture picture(random, {70, 9});
  const TurnedImage turned(picture.view, 90 / kDegreesPerRadian);
  CHECK(turned.canvas.view().width == 9 && turned.canvas.view().height == 70);
  for (int i = 0; i < 70 * 9; ++i)
    CHECK(turned.canvas.row(i % 70)[8 - i / 70] == picture.view.row(i / 70)[i % 70]);
}

/// Patches cut around poses, with the value of any cell and test, by plain indexing.
struct Patches {
  Patches(const PatchGeometry& own_geometry, GreyView image, const std::vector<Pose>& poses)
      : geometry(own_geometry),
        count(poses.size()),
        bytes(count * geometry.bytes()),
        planes(count * kPlanes * geometry.cells.width * geometry.cells.height) {
    const Octaves octaves(image, 1);
    for (size_t i = 0; i < count; ++i) geometry.cut(octaves, poses[i], &bytes[i * geometry.bytes()]);
    write_planes(geometry, count, source(), planes.data());
  }

  PatchSource source() const {
    return [this](size_t index, uint8_t*) { return &bytes[index * geometry.bytes()]; };
  }
  int cell(PlaneCell at, size_t patch) const {
    return planes[((at.plane * geometry.cells.height + at.y) * geometry.cells.width + at.x) * count + patch];
  }
  bool answer(const PlaneTest& test, size_t patch) const {
    return cell(test.a, patch) - cell(test.b, patch) > test.threshold - kByteBias;
  }
  int leaf(const Ferns& ferns, size_t fern, int output, size_t patch) const {
    int reached = 0;
    for (int level = 0; level < kFernDepth; ++level)
      reached = 2 * reached + answer(ferns.tests[fern * kFernDepth + level], patch);
    return ferns.leaves[(fern * ferns.outputs() + output) * kFernLeaves + reached] - kByteBias;
  }

  const PatchGeometry& geometry;
  size_t count;
  std::vector<uint8_t> bytes, planes;
};

std::vector<Pose> random_poses(Random& random, size_t count) {
  std::vector<Pose> poses(count);
  for (Pose& pose : poses)
    pose = {30 + random.real(30), 30 + random.real(30), 10 + random.real(4), random.real(1), 0};
  return poses;
}

TEST(a_batch_of_any_size_sums_the_leaves_that_its_patches_reach) {
  Random random(4);
  const Picture picture(random, {60, 60});
  const PatchGeometry geometry({5, 7}, 10);
  const auto tests = random_tests(random, geometry.cells, 300 * kFernDepth);
  const auto leaves = random.integers<uint8_t>(300 * kMoveOutputs * kFernLeaves, 200, 255);
  const std::vector<float> units{1, 2, 1, 1, 1};
  const Ferns ferns{tests, leaves, units, geometry.place(tests)};
  for (size_t count : {1, 8, 9, 17, 33, 64, 70}) {
    const Patches patches(geometry, picture.view, random_poses(random, count));
    std::vector<float> sums(count * kMoveOutputs);
    run_ferns(geometry, check_tests(tests, geometry.cells), count, patches.source(), {{ferns, sums.data()}},
              2);
    for (size_t i = 0; i < sums.size(); ++i) {
      int sum = 0;
      for (size_t fern = 0; fern < ferns.size(); ++fern)
        sum += patches.leaf(ferns, fern, i % kMoveOutputs, i / kMoveOutputs);
      CHECK_FOR(sums[i] == sum * units[i % kMoveOutputs], count, i);
    }
  }
}

TEST(the_scan_passes_just_the_windows_whose_patches_pass) {
  Random random(5);
  for (Size size : {Size{31, 30}, Size{66, 21}, Size{12, 90}, Size{700, 14}}) {
    const SoftCascade model(random_soft_cascade(random));
    const SoftStage& stage = model.stages[0];
    Picture picture(random, size);
    picture.blot(random);
    const Octaves image(picture.view, 1);
    const std::vector<float> own_size{stage.geometry.object_pixels};
    std::vector<Pose> poses;
    for (const SoftTile& tile : plan_tiles(model, image, own_size)) {
      for (int i = 0; i < tile.rows * tile.columns; ++i)
        poses.push_back({tile.centre_x + 2.0f * (i % tile.columns), tile.centre_y + 2.0f * (i / tile.columns),
                         own_size[0], 0, 0});
    }
    const Patches patches(stage.geometry, picture.view, poses);
    std::map<std::pair<float, float>, float> expected, found;
    for (size_t i = 0; i < poses.size(); ++i) {
      int sum = 0;
      bool alive = true;
      for (size_t fern = 0; fern < stage.classifier.size(); ++fern) {
        sum += patches.leaf(stage.classifier, fern, 0, i);
        alive &= (fern + 1) % SoftCascade::kFernsPerCheck ||
                 sum >= model.rejections[fern / SoftCascade::kFernsPerCheck];
      }
      if (alive) expected[{poses[i].x, poses[i].y}] = sum * stage.classifier.units[0];
    }
    ScanCost cost;
    for (const auto& [pose, score] : scan(model, image, own_size, false, 1, cost))
      found[{pose.x, pose.y}] = score;
    CHECK_FOR(found == expected && !found.empty() && found.size() < poses.size(), size.width, found.size(),
              expected.size());
    CHECK(cost.windows == int64_t(poses.size()));
  }
}

TEST(detections_do_not_depend_on_threads_or_instruction_set) {
  Random random(6);
  const Picture picture(random, {420, 330});
  const Target own = active_target();
  for (int round = 0; round < 3; ++round) {
    const SoftCascade model(random_soft_cascade(random));
    DetectOptions options;
    options.angles = {0, 30};
    const std::vector<Detection> found = detect(model, picture.view, options);
    options.threads = 3;
    active_target() = Target::baseline;
    const std::vector<Detection> again = detect(model, picture.view, options);
    active_target() = own;
    CHECK(!found.empty() && found.size() == again.size());
    CHECK(std::memcmp(found.data(), again.data(), found.size() * sizeof(Detection)) == 0);
  }
}

TEST(tiny_and_thin_images_are_searched_safely) {
  Random random(7);
  const SoftCascade model(random_soft_cascade(random));
  DetectOptions options;
  options.min_size = 6, options.max_size = 9, options.min_score = -HUGE_VAL, options.angles = {0, 45};
  size_t found = 0;
  for (int width = 1; width < 70; ++width) {
    for (int height : {1, 2, 7}) {
      for (const Detection& each : detect(model, Picture(random, {width, height}).view, options))
        found += each.box.width > 0;
    }
  }
  CHECK(found);
}

TEST(a_fern_is_made_of_the_tests_that_part_the_classes) {
  Random random(8);
  const Picture picture(random, {60, 60});
  const PatchGeometry geometry({6, 6}, 10);
  const Patches patches(geometry, picture.view, random_poses(random, 700));
  const auto tests = random_tests(random, geometry.cells, 200);
  const BitRows answers = answer_tests(geometry, tests, patches.count, patches.source(), 2);
  std::vector<int32_t> even;
  for (size_t test = 0; test < tests.size(); ++test) {
    int yes = 0;
    for (size_t i = 0; i < patches.count; ++i) {
      CHECK_FOR((answers[test][i / 8] >> i % 8 & 1) == patches.answer(tests[test], i), test, i);
      yes += patches.answer(tests[test], i);
    }
    if (yes > 250 && yes < 450) even.push_back(int32_t(test));
  }
  const BitRows classes(2, patches.count);
  for (size_t i = 0; i < patches.count; ++i)
    classes[patches.answer(tests[even.at(0)], i) && patches.answer(tests[even.at(1)], i)][i / 8] |= 1
                                                                                                    << i % 8;
  const FernChoice choice = choose_fern(answers, 0, tests.size(), classes, 1);
  CHECK(std::minmax(choice.tests[0], choice.tests[1]) == std::minmax(even[0], even[1]));
  for (size_t i = 0; i < patches.count; ++i) {
    int leaf = 0;
    for (int32_t test : choice.tests) leaf = 2 * leaf + patches.answer(tests[test], i);
    CHECK(choice.leaves[i] == leaf);
  }
}

TEST(suppression_keeps_what_comparing_all_pairs_keeps) {
  Random random(9);
  std::vector<Detection> all(500);
  for (Detection& each : all)
    each = {{random.real(150), random.real(150), 25 + random.real(20), 25 + random.real(20)}, random.real(1)};
  std::vector<Detection> kept = all, expected;
  suppress(kept, [](const Detection& each) { return each.box; }, on_one_object);
  std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.score > b.score; });
  for (const Detection& each : all) {
    if (std::none_of(expected.begin(), expected.end(),
                     [&](auto& best) { return on_one_object(best.box, each.box); }))
      expected.push_back(each);
  }
  CHECK(kept.size() == expected.size() && kept.size() < 400);
  CHECK(std::memcmp(kept.data(), expected.data(), kept.size() * sizeof(Detection)) == 0);
}

}  // namespace
}  // namespace mien::test
