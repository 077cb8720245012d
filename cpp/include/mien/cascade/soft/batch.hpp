// Runs ferns on patches, a vector of patches at a time. Training and detection both come through here.
#pragma once

#include <functional>

#include "mien/cascade/soft/model.hpp"
#include "mien/core/threads.hpp"

namespace mien {

/// Returns patch `index`, either where it lies or after writing it to `room`.
using PatchSource = std::function<const uint8_t*(size_t index, uint8_t* room)>;

struct FernJob {
  const Ferns& ferns;
  float* sums;  ///< By patch and output.
};

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/soft/batch.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// `planes` must hold all that the jobs' tests read.
inline void run_ferns(const PatchGeometry& geometry, PlaneSet planes, size_t count, const PatchSource& source,
                      const std::vector<FernJob>& jobs, int threads) {
  if (!count) return;
  const auto run = MIEN_DISPATCH(run_fern_batches);
  share_tasks(ceil_div<size_t>(count, kMaxVectorBytes), threads,
              [&](TaskQueue& queue) { run(geometry, planes, count, source, jobs, queue); });
}

}  // namespace mien
