// What a stage of a soft cascade makes of some patches.
#pragma once

#include "mien/cascade/soft/batch.hpp"

namespace mien {

struct Look {
  explicit Look(size_t count) : scores(count), moves(count * kMoveOutputs) {}

  std::vector<float> scores, moves;
};

/// Of two sides, the one that scores higher counts for more. They agree on an object that faces forward, and
/// then their errors partly cancel.
inline Look look_at(const SoftStage& stage, size_t count, const PatchSource& source, int threads) {
  constexpr float kSoftness = 2, kMirroredMove[kMoveOutputs] = {-1, 1, 1, -1, 1};
  Look own(count), other(stage.sides == 2 ? count : 0);
  std::vector<FernJob> jobs{{stage.judge, own.scores.data()}, {stage.mover, own.moves.data()}};
  if (stage.sides == 2) {
    jobs.push_back({stage.mirrored_judge, other.scores.data()});
    jobs.push_back({stage.mirrored_mover, other.moves.data()});
  }
  run_ferns(stage.frame, stage.planes, count, source, jobs, threads);
  for (size_t i = 0; i < other.scores.size(); ++i) {
    const float lead = own.scores[i] - other.scores[i], odds = std::exp(-std::fabs(lead) / kSoftness);
    const float share = (lead > 0 ? 1 : odds) / (1 + odds);
    own.scores[i] = std::max(own.scores[i], other.scores[i]) + kSoftness * std::log((1 + odds) / 2);
    for (size_t k = 0, at = i * kMoveOutputs; k < kMoveOutputs; ++k, ++at)
      own.moves[at] = share * own.moves[at] + (1 - share) * kMirroredMove[k] * other.moves[at];
  }
  return own;
}

}  // namespace mien
