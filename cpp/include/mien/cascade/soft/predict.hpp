// The scores and moves that a stage of a soft cascade gives to patches.
#pragma once

#include "mien/cascade/soft/batch.hpp"
#include "mien/cascade/soft/model.hpp"

namespace mien {

struct Prediction {
  float score, move[kMoveOutputs];
};

/// Replaces scores by their shares of a soft maximum, and returns that: the log of the sum of their
/// exponentials.
inline float soft_maximum(float* scores, int count) {
  const float best = *std::max_element(scores, scores + count);
  constexpr float kNegligible = -12;
  float total = 0;
  for (float& score : Span<float>(scores, count))
    total += score = score - best > kNegligible ? std::exp(score - best) : 0;
  for (float& score : Span<float>(scores, count)) score /= total;
  return best + std::log(total);
}

/// The score is that of the views against that of the backgrounds. The move is a mean over the views, in
/// which one that scores higher weighs more. `outputs` is laid out as StageLayout says, and is overwritten.
inline Prediction mix_components(const SoftStage& stage, float* outputs) {
  const float object = soft_maximum(outputs, stage.views);
  Prediction mixed{stage.score_unit * (object - soft_maximum(outputs + stage.views, stage.backgrounds)), {}};
  const float* moves = outputs + stage.views + stage.backgrounds;
  for (float& move : mixed.move) {
    for (int view = 0; view < stage.views; ++view) move += outputs[view] * *moves++;
  }
  return mixed;
}

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/soft/predict.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// The scan's ferns only give a score.
inline std::vector<Prediction> predict(const SoftStage& stage, size_t count, const PatchSource& source,
                                       Team& team) {
  std::vector<Prediction> predictions(count);
  const bool wide = suits_wide_batch(stage.geometry, count);
  const auto run =
      wide ? MIEN_DISPATCH(predict_batches<kWideBatch>) : MIEN_DISPATCH(predict_batches<kNarrowBatch>);
  team.share(ceil_div<size_t>(count, wide ? kWideBatch : kNarrowBatch),
             [&](TaskQueue& queue) { run(stage, source, queue, predictions); });
  return predictions;
}

}  // namespace mien
