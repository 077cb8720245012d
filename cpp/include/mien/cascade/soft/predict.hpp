// The scores and moves that a stage of a soft cascade gives to patches.
#pragma once

#include "mien/cascade/soft/batch.hpp"

namespace mien {

struct Predictions {
  explicit Predictions(size_t count) : scores(count), moves(count * kMoveOutputs) {}

  std::vector<float> scores, moves;
};

/// A stage with two sides runs its ferns plain and mirrored. The score is a soft maximum of the two, and the
/// move is a mean in which the side that scores higher weighs more. On an object that faces forward both
/// sides apply, and their errors partly cancel.
inline Predictions predict(const SoftStage& stage, size_t count, const PatchSource& source, int threads) {
  constexpr float kTemperature = 2;
  // Mirroring reverses the shift in x and the turn.
  constexpr float kMirroredSigns[kMoveOutputs] = {-1, 1, 1, -1, 1};
  Predictions plain(count), mirrored(stage.sides == 2 ? count : 0);
  std::vector<FernJob> jobs{{stage.classifier, plain.scores.data()}, {stage.regressor, plain.moves.data()}};
  if (stage.sides == 2) {
    jobs.push_back({stage.mirrored_classifier, mirrored.scores.data()});
    jobs.push_back({stage.mirrored_regressor, mirrored.moves.data()});
  }
  run_ferns(stage.geometry, stage.planes, count, source, jobs, threads);
  for (size_t i = 0; i < mirrored.scores.size(); ++i) {
    const float lead = plain.scores[i] - mirrored.scores[i], odds = std::exp(-std::fabs(lead) / kTemperature);
    const float plain_share = (lead > 0 ? 1 : odds) / (1 + odds);
    plain.scores[i] = std::max(plain.scores[i], mirrored.scores[i]) + kTemperature * std::log((1 + odds) / 2);
    for (size_t k = 0, at = i * kMoveOutputs; k < kMoveOutputs; ++k, ++at)
      plain.moves[at] =
          plain_share * plain.moves[at] + (1 - plain_share) * kMirroredSigns[k] * mirrored.moves[at];
  }
  return plain;
}

}  // namespace mien
