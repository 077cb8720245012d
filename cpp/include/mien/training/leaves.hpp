// Fits the leaves of trees whose splits are known, on the full residuals.
#pragma once

#include "mien/training/grow.hpp"

namespace mien {

/// Gradient boosting: each tree in turn takes its step on what the ones before it left.
struct LeafJob {
  size_t samples;
  int coordinates, trees, leaves_per_tree;
  const uint8_t* reached;  ///< [trees][samples, padded to a multiple of kSampleBlock]
  const float* weights;    ///< [samples][coordinates], or null for all 1
  LeafRule rule;
  float* residuals;  ///< [samples][coordinates], updated
  float* leaves;     ///< [trees][leaves_per_tree][coordinates], written
};

}  // namespace mien

#define MIEN_KERNEL "mien/training/leaves.inl"
#include "mien/core/each_target.inl"

namespace mien {

inline void fit_leaves(const LeafJob& job, int threads) {
  const auto fit_chunk =
      job.weights ? MIEN_DISPATCH(fit_leaf_chunk<true>) : MIEN_DISPATCH(fit_leaf_chunk<false>);
  parallel_for(ceil_div(job.coordinates, kSketchStep), threads,
               [&](size_t chunk) { fit_chunk(job, static_cast<int>(chunk) * kSketchStep); });
}

}  // namespace mien
