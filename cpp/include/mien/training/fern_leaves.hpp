// Refits the leaves of all a stage's ferns together, by gradient descent. A leaf is a code of floats here.
#pragma once

#include "mien/cascade/soft/batch.hpp"
#include "mien/cascade/soft/layout.hpp"

namespace mien {

/// The leaf that each of `count` samples reaches in each fern. The ferns come in eights.
struct ReachedLeaves {
  const uint8_t* leaves;
  size_t ferns, count, bytes_per_fern;

  size_t of(size_t fern, size_t sample) const { return leaves[fern * bytes_per_fern + sample] % kFernLeaves; }
};

struct DescentStep {
  float rate, momentum;
  float decay;  ///< The share by which every leaf shrinks.
};

/// The ferns of a task. Their number is fixed, so that sums are grouped alike on any number of threads.
inline constexpr size_t kFernsPerTask = 256;

}  // namespace mien

#define MIEN_KERNEL "mien/training/fern_leaves.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// Writes a row for each fern. `bytes_per_fern` is at least `count`, rounded up to whole batches.
inline void reach_leaves(const PatchGeometry& geometry, Span<const PlaneTest> tests, size_t count,
                         const PatchSource& source, uint8_t* reached, size_t bytes_per_fern, int threads) {
  const PlaneSet planes = check_tests(tests, geometry.cells);
  const std::vector<PlacedTest> placed = geometry.place(tests);
  const auto reach = MIEN_DISPATCH(reach_in_batches);
  share_tasks(ceil_div<size_t>(count, kMaxVectorBytes), threads, [&](TaskQueue& queue) {
    reach(geometry, planes, placed, count, source, queue, reached, bytes_per_fern);
  });
}

/// For each sample, the sum of the codes that it reaches. `width` is a multiple of kCodeStep.
inline std::vector<float> sum_leaves(ReachedLeaves reached, const float* leaves, size_t width, int threads) {
  const size_t tasks = std::max<size_t>(ceil_div(reached.ferns, kFernsPerTask), 1),
               size = reached.count * width;
  const auto parts = Buffer<float>::zeroed(tasks * size);
  const auto add = MIEN_DISPATCH(add_float_codes);
  parallel_for(tasks, threads,
               [&](size_t task) { add(reached, task * kFernsPerTask, leaves, width, &parts[task * size]); });
  std::vector<float> sums(parts.begin(), parts.begin() + size);
  for (size_t task = 1; task < tasks; ++task) {
    for (size_t i = 0; i < size; ++i) sums[i] += parts[task * size + i];
  }
  return sums;
}

/// Moves each leaf against the sum of the gradients of the samples that reach it.
inline void descend(ReachedLeaves reached, const float* gradients, size_t width, DescentStep step,
                    float* leaves, float* velocities, int threads) {
  const auto move = MIEN_DISPATCH(move_float_codes);
  parallel_for(ceil_div(reached.ferns, kFernsPerTask), threads, [&](size_t task) {
    move(reached, task * kFernsPerTask, gradients, width, step, leaves, velocities);
  });
}

}  // namespace mien
