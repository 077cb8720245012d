// Random soft cascades, written as the arrays of docs/formats.md.
#pragma once

#include "mien/cascade/soft/model.hpp"
#include "models.hpp"

namespace mien::test {

inline std::vector<PlaneTest> random_tests(Random& random, Size cells, int count) {
  const auto cell = [&] {
    const int plane = random.between(0, kZeroPlane), span = cells_across(plane);
    return PlaneCell{uint8_t(plane), uint8_t(random.between(0, cells.width - span)),
                     uint8_t(random.between(0, cells.height - span))};
  };
  std::vector<PlaneTest> tests(count);
  for (PlaneTest& test : tests) test = {cell(), cell(), uint8_t(kByteBias + random.between(-10, 10))};
  return tests;
}

inline Container random_soft_cascade(Random& random) {
  Arrays arrays{std::string(SoftCascade::kKind)};
  const int side = random.between(14, 24), checks = random.between(1, 3);
  arrays.set({{"window_width", side}, {"window_height", side + 4}, {"scale_factor", 1.3}, {"min_score", 0}});
  arrays.add("rejections", random.integers<int16_t>(checks, -60, 60));
  for (int stage = 0, stages = random.between(1, 3); stage < stages; ++stage) {
    const Size cells{random.between(4, 9), random.between(4, 9)};
    const int classifying = stage ? random.between(1, 20) : checks * SoftCascade::kFernsPerCheck;
    const int moving = stage ? random.between(0, 5) : 0;
    arrays.add<int32_t>("stage_shapes", {cells.width, cells.height, classifying, moving,
                                         stage ? random.between(1, 2) : 1, stage ? random.between(1, 2) : 1});
    arrays.add<float>("stage_numbers",
                      {1.0f * random.between(8, 14), -1, 0.01f, 3e-4f, 3e-4f, 3e-4f, 3e-4f, 3e-4f});
    const std::vector<PlaneTest> tests = random_tests(random, cells, (classifying + moving) * kFernDepth);
    arrays.add<uint8_t>("tests", {&tests[0].a.plane, &tests[0].a.plane + tests.size() * sizeof(PlaneTest)});
    arrays.add("leaves",
               random.integers<uint8_t>((classifying + moving * kMoveOutputs) * kFernLeaves, 0, 255));
  }
  return arrays.pack();
}

}  // namespace mien::test
