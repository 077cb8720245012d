// Chooses the splits of gradient-boosted trees.
//
// Splits are scored on a low-rank sketch of the residuals. The nodes of one depth share their candidates,
// each choosing its own best, so that samples are never partitioned: a few candidates' answers and the
// sample's node make one index into a histogram, and one addition serves them all.
#pragma once

#include <numeric>

#include "mien/core/team.hpp"
#include "mien/training/shape_samples.hpp"

namespace mien {

inline constexpr int kMaxGrownDepth = 8;
/// Sketches and chunks of residuals are multiples of this many floats: one vector on the widest target.
inline constexpr int kSketchStep = kMaxVectorBytes / sizeof(float);

struct SplitCandidate {
  int16_t first, second, threshold;
};

/// A leaf is shrinkage x (weighted sum of residuals) / (sum of weights + ridge). Each `averaged` trees in a
/// row see the same residuals and share one step.
struct LeafRule {
  float shrinkage = 0.1f, ridge = 0;
  int averaged = 1;

  float share(float weight) const {
    return weight + ridge > 1e-6f ? shrinkage / averaged / (weight + ridge) : 0;
  }
  bool ends_step(int tree, int trees) const { return (tree + 1) % averaged == 0 || tree + 1 == trees; }
};

struct GrowJob {
  size_t samples;  ///< A multiple of kSampleBlock; the padding has weight 0.
  int pool, trees, depth, candidates;
  const uint8_t* pixels;  ///< [pool][samples]
  int sketch_width;
  float* sketch;  ///< [samples][sketch_width]: weighted residuals, and last the weight. Is updated.
  const SplitCandidate* proposals;  ///< [trees][depth][candidates]
  const uint8_t* searched;          ///< [trees][blocks]: whether splits are scored on this block of samples.
  LeafRule rule;
  bool ferns;  ///< One split for all nodes of a depth.
  /// For ferns with correlation-based selection, which take only a threshold from their one proposal.
  const float* directions;  ///< [trees][depth][sketch_width], or null
  const float* covariance;  ///< [pool][pool], of the pixels

  int16_t* splits;   ///< Out: [trees][3][nodes]
  uint8_t* reached;  ///< Out: [trees][samples]
};

}  // namespace mien

#define MIEN_KERNEL "mien/training/grow.inl"
#include "mien/core/each_target.inl"

namespace mien {

inline void grow_trees(const GrowJob& job, int threads) {
  const auto grow = MIEN_DISPATCH(grow_forest);
  constexpr double kSamplesWorthAThread = 2000;
  Team::gather(threads_for(static_cast<double>(job.samples), kSamplesWorthAThread, threads),
               [&](Team& team) { grow(job, team); });
}

}  // namespace mien
