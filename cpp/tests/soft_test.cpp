#include <map>

#include "check.hpp"
#include "mien/cascade/detect.hpp"
#include "mien/training/fern_leaves.hpp"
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
  const ColourPicture picture(random, {70, 10});
  const TurnedImage turned(picture.image(), /*colour=*/true, kQuarterTurn);
  CHECK(turned.view.width == 10 && turned.view.height == 70);
  for (int i = 0; i < 70 * 10; ++i) CHECK(*turned.view.at(9 - i / 70, i % 70) == picture.luma.pixels[i]);
  for (int i = 0; i < 35 * 5; ++i) {
    const ptrdiff_t at = i % 35 * turned.view.chroma.bytes_per_row + 4 - i / 35;
    CHECK(turned.view.chroma.blue[at] == picture.blue.pixels[i] &&
          turned.view.chroma.red[at] == picture.red.pixels[i]);
  }
  CHECK(!TurnedImage(picture.image(), /*colour=*/false, kQuarterTurn).view.chroma.blue);
}

/// Patches cut around poses, with the value of any cell and test, by plain indexing.
struct Patches {
  Patches(const PatchGeometry& own_geometry, const ColourView& image, const std::vector<Pose>& poses)
      : geometry(own_geometry),
        count(poses.size()),
        bytes(count * geometry.bytes()),
        planes(count * kPlanes * geometry.cells.width * geometry.cells.height) {
    const ColourOctaves octaves = octaves_of(image);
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
  int reached(Span<const PlaneTest> tests, int fern, size_t patch) const {
    int leaf = 0;
    for (int level = 0; level < kFernDepth; ++level)
      leaf = 2 * leaf + answer(tests[fern * kFernDepth + level], patch);
    return leaf;
  }
  int code(const SoftStage& stage, int fern, int byte, size_t patch) const {
    return stage.leaves[(fern * kFernLeaves + reached(stage.tests, fern, patch)) * stage.code_bytes + byte] -
           kByteBias;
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

/// The formulas of docs/formats.md: the score, and then the move.
std::vector<double> plain_prediction(const SoftStage& stage, const Patches& patches, size_t patch) {
  const int scored = stage.views + stage.backgrounds, width = scored + kMoveOutputs * stage.views;
  std::vector<double> outputs(stage.expansion.end() - width, stage.expansion.end());
  for (int byte = 0; byte < stage.code_bytes; ++byte) {
    double sum = 0;
    for (int fern = 0; fern < stage.ferns; ++fern) sum += patches.code(stage, fern, byte, patch);
    for (int i = 0; i < width; ++i) outputs[i] += sum * stage.expansion[byte * width + i];
  }
  double object = 0, background = 0;
  for (int i = 0; i < scored; ++i) (i < stage.views ? object : background) += std::exp(outputs[i]);
  std::vector<double> result(1 + kMoveOutputs);
  result[0] = stage.score_unit * std::log(object / background);
  for (int i = 0; i < kMoveOutputs * stage.views; ++i)
    result[1 + i / stage.views] += std::exp(outputs[i % stage.views]) / object * outputs[scored + i];
  return result;
}

TEST(a_batch_of_any_size_gives_the_score_and_move_of_codes_of_any_length) {
  Random random(4);
  const ColourPicture picture(random, {60, 60});
  for (const auto& [code_bytes, views] : {std::pair{16, 1}, {32, 7}, {48, 20}, {64, kMaxComponents}}) {
    SoftRecipe recipe;
    // The sums of so many high leaves do not fit 16 bits.
    recipe.later_stages = 1, recipe.ferns = 300, recipe.least_leaf = 200;
    recipe.code_bytes = code_bytes, recipe.views = views;
    const SoftCascade model(random_soft_cascade(random, recipe));
    const SoftStage& stage = model.stages[1];
    const Patches patches(stage.geometry, picture.planes(), random_poses(random, 41));
    std::vector<std::vector<double>> expected;
    for (size_t i = 0; i < patches.count; ++i) expected.push_back(plain_prediction(stage, patches, i));
    CHECK(std::fabs(expected[0][0] - expected[1][0]) > 1e-3);
    Team::gather(2, [&](Team& team) {
      for (size_t count = 0; count <= patches.count; ++count) {
        const std::vector<Prediction> found = predict(stage, count, patches.source(), team);
        CHECK(found.size() == count);
        for (size_t i = 0; i < count; ++i) {
          CHECK_FOR(std::fabs(found[i].score - expected[i][0]) < 1e-4, stage.code_bytes, count, i);
          for (int k = 0; k < kMoveOutputs; ++k)
            CHECK_FOR(std::fabs(found[i].move[k] - expected[i][1 + k]) < 1e-4, stage.code_bytes, count, i, k);
        }
      }
    });
  }
}

TEST(training_reaches_the_leaves_that_the_answers_spell) {
  Random random(10);
  const ColourPicture picture(random, {60, 60});
  const PatchGeometry geometry({5, 7}, 10, /*has_colour=*/true);
  constexpr int kFerns = 9, kStride = 192;
  const auto tests = random_tests(random, geometry.cells, kFerns * kFernDepth);
  for (size_t count : {1, 16, 17, 64, 65, 150}) {
    const Patches patches(geometry, picture.planes(), random_poses(random, count));
    std::vector<uint8_t> reached(kFerns * kStride);
    reach_leaves(geometry, tests, count, patches.source(), reached.data(), kStride, 2);
    for (int fern = 0; fern < kFerns; ++fern) {
      for (size_t i = 0; i < count; ++i)
        CHECK_FOR(reached[fern * kStride + i] == patches.reached(tests, fern, i), count, fern, i);
    }
  }
}

/// Scores by x, y and quarter turns anticlockwise.
using Windows = std::map<std::tuple<float, float, int>, float>;

/// Scans at the one size at which nothing is resized.
Windows scanned(const SoftCascade& model, const ColourView& image, ScanCost& cost) {
  const std::vector<float> own_size{model.stages[0].object_pixels};
  Team alone;
  Windows found;
  for (const auto& [pose, score] : scan(model, octaves_of(image), own_size, /*peaks=*/false, alone, cost))
    found[{pose.x, pose.y, std::lround(pose.angle / kQuarterTurn + 4) % 4}] = score;
  return found;
}

void check_scan_against_patches(const SoftCascade& model, const ColourView& image) {
  const SoftStage& stage = model.stages[0];
  const std::vector<float> own_size{stage.object_pixels};
  const int turns = model.any_roll_from ? 4 : 1;
  std::vector<Pose> poses;
  for (const SoftTile& tile : plan_tiles(model, Octaves(image.luma, 1), own_size)) {
    for (int i = 0; i < tile.rows * tile.columns; ++i) {
      for (int turn = 0; turn < turns; ++turn)
        poses.push_back({tile.centre_x + 2.0f * (i % tile.columns), tile.centre_y + 2.0f * (i / tile.columns),
                         own_size[0], static_cast<float>(turn * kQuarterTurn), 0});
    }
  }
  const Patches patches(stage.geometry, image, poses);
  Windows expected;
  for (size_t i = 0; i < poses.size(); ++i) {
    int sum = 0;
    bool alive = true;
    for (int fern = 0; fern < stage.ferns; ++fern) {
      sum += patches.code(stage, fern, 0, i);
      alive &= (fern + 1) % SoftCascade::kFernsPerCheck ||
               sum >= model.rejections[fern / SoftCascade::kFernsPerCheck];
    }
    if (alive) expected[{poses[i].x, poses[i].y, i % turns}] = sum * stage.score_unit;
  }
  ScanCost cost;
  const Windows found = scanned(model, image, cost);
  CHECK_FOR(found == expected && !found.empty() && found.size() < poses.size(), image.luma.width,
            found.size(), expected.size());
  CHECK(cost.windows == int64_t(poses.size()));
}

constexpr Size kScannedSizes[] = {{31, 30}, {66, 21}, {12, 90}, {700, 14}};

TEST(the_scan_passes_just_the_windows_whose_patches_pass) {
  Random random(5);
  for (Size size : kScannedSizes) {
    ColourPicture picture(random, size);
    picture.luma.blot(random);
    for (int channels : {kChroma, kChannels}) {
      const SoftCascade model(random_soft_cascade(random, {channels}));
      CHECK(model.reads_colour == (channels == kChannels));
      check_scan_against_patches(model, picture.planes());
      check_scan_against_patches(model, {picture.luma.view});
    }
  }
}

/// Means are rounded along rows first, so a turn can change them by one. That cannot happen to a model
/// without pools, on pixels that are multiples of four.
constexpr SoftRecipe kExactlyTurned{kChannels, /*pools=*/1, /*any_roll=*/true};

void make_means_exact(ColourPicture& picture) {
  for (Picture* plane : {&picture.luma, &picture.blue, &picture.red}) {
    for (uint8_t& pixel : plane->pixels) pixel = static_cast<uint8_t>(96 + pixel / 16 * 4);
  }
}

TEST(the_scan_for_any_roll_passes_the_windows_whose_turned_patches_pass) {
  Random random(11);
  for (Size size : kScannedSizes) {
    ColourPicture picture(random, size);
    make_means_exact(picture);
    check_scan_against_patches(SoftCascade(random_soft_cascade(random, kExactlyTurned)), picture.planes());
  }
}

void turn_anticlockwise(const Picture& from, Picture& to) {
  const int width = from.view.width, height = from.view.height;
  for (int i = 0; i < width * height; ++i)
    to.pixels[(width - 1 - i % width) * height + i / width] = from.pixels[i];
}

TEST(a_turned_image_gives_the_turned_candidates) {
  Random random(12);
  const SoftCascade model(random_soft_cascade(random, kExactlyTurned));
  ColourPicture picture(random, {46, 32}), turned(random, {32, 46});
  make_means_exact(picture);
  for (auto plane : {&ColourPicture::luma, &ColourPicture::blue, &ColourPicture::red})
    turn_anticlockwise(picture.*plane, turned.*plane);
  ScanCost cost;
  Windows expected;
  for (const auto& [place, score] : scanned(model, picture.planes(), cost)) {
    const auto [x, y, turns] = place;
    expected[{y, 46 - x, (turns + 1) % 4}] = score;
  }
  CHECK(expected.size() > 20 && scanned(model, turned.planes(), cost) == expected);
}

TEST(turned_and_mirrored_tests_read_the_same_cells_in_every_pool) {
  Random random(13);
  ColourPicture picture(random, {40, 40});
  make_means_exact(picture);
  const PatchGeometry geometry({8, 8}, 10, /*has_colour=*/true);
  // A patch that is cut at a clockwise angle shows the image turned anticlockwise.
  const Pose upright{20, 20, 10, 0, 0}, clockwise{20, 20, 10, -static_cast<float>(kQuarterTurn), 0};
  Patches patches(geometry, picture.planes(), {upright, clockwise, upright});
  geometry.cut(octaves_of(picture.planes()), upright, &patches.bytes[2 * geometry.bytes()], {-1});
  write_planes(geometry, patches.count, patches.source(), patches.planes.data());
  const auto tests = random_tests(random, geometry.cells, 2000);
  const auto turned = turned_tests(tests, 8), mirrored = mirrored_tests(tests, geometry.cells);
  for (size_t i = 0; i < tests.size(); ++i) {
    const int own = patches.cell(tests[i].a, 0), pool = tests[i].a.plane / kChannels;
    CHECK_FOR(std::abs(patches.cell(turned[i].a, 1) - own) <= pool, int(tests[i].a.plane));
    CHECK_FOR(patches.cell(mirrored[i].a, 2) == own, int(tests[i].a.plane));
  }
}

TEST(rejections_and_turns_follow_the_size_of_the_object) {
  Random random(14);
  SoftCascade model(random_soft_cascade(random, kExactlyTurned));
  std::vector<int16_t> rows;
  for (int16_t least : {100, -100, 7}) rows.insert(rows.end(), model.checks(), least);
  model.rejections = rows;
  const float window = static_cast<float>(model.window.width);
  for (const auto& [zoom, least] :
       {std::pair{0.5f, 100}, {1.0f, 100}, {2.0f, 0}, {4.0f, -100}, {9.0f, -100}}) {
    CHECK_FOR(rejections_at(model, zoom * window, /*is_turned=*/false).back() == least, zoom);
    CHECK_FOR(rejections_at(model, zoom * window, /*is_turned=*/true).back() == 7, zoom);
  }
  model.any_roll_from = 50;
  CHECK(turns_at(model, 49) == 1 && turns_at(model, 51) == 4);
}

TEST(the_sizes_that_are_scanned_do_not_depend_on_min_size) {
  Random random(15);
  const SoftCascade model(random_soft_cascade(random));
  const auto sizes_from = [&](double min_size) {
    return plan_object_sizes(model, {500, 400}, {min_size, HUGE_VAL, model.scale_factor});
  };
  const std::vector<float> all = sizes_from(6);
  for (double min_size = 7; min_size < 300; min_size += 1.5) {
    const std::vector<float> sizes = sizes_from(min_size);
    CHECK_FOR(!sizes.empty() && sizes.size() <= all.size(), min_size);
    CHECK_FOR(std::equal(sizes.rbegin(), sizes.rend(), all.rbegin()), min_size);
    // The first size stands for the objects within half a step of it, and min_size is among those.
    const double width = sizes[0] * model.window.width / model.window_size();
    CHECK_FOR(std::fabs(std::log(width / min_size)) <= std::log(model.scale_factor) / 2 + 1e-5, min_size);
  }
}

TEST(detections_do_not_depend_on_threads_or_instruction_set) {
  Random random(6);
  const ColourPicture picture(random, {300, 230});
  const Target own = active_target();
  for (const SoftRecipe& recipe : {SoftRecipe{kChroma}, SoftRecipe{}, SoftRecipe{kChannels, kPools, true}}) {
    const SoftCascade model(random_soft_cascade(random, recipe));
    DetectOptions options;
    options.angles = {0, 30}, options.min_score = -HUGE_VAL, options.threads = 1;
    const std::vector<Detection> found = detect(model, picture.image(), options);
    options.threads = 3;
    active_target() = Target::baseline;
    const std::vector<Detection> again = detect(model, picture.image(), options);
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
      for (const Detection& each : detect(model, ColourPicture(random, {width, height}).image(), options))
        found += each.box.width > 0;
    }
  }
  CHECK(found);
}

TEST(a_fern_is_made_of_the_tests_that_part_the_classes) {
  Random random(8);
  const ColourPicture picture(random, {60, 60});
  const PatchGeometry geometry({6, 6}, 10, /*has_colour=*/true);
  const Patches patches(geometry, picture.planes(), random_poses(random, 700));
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
