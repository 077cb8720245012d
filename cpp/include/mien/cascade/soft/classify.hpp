// A soft cascade's answers for whole crops.
#pragma once

#include "mien/cascade/soft/refine.hpp"

namespace mien {

/// A crop's planes at one size, with their halvings.
class ResizedCrops {
 public:
  void add(const ImageView& crop, Size size, bool colour, Team& team) {
    const AsColour planes(crop, colour, team);
    ColourView view{resized(planes.view().luma, size)};
    for (int k = 0; k < 2 && planes.view().has_colour(); ++k)
      view.chroma[k] = resized(planes.view().chroma[k], {ceil_div(size.width, 2), ceil_div(size.height, 2)});
    images.emplace_back(view, team);
  }

  std::vector<ColourOctaves> images;

 private:
  GreyView resized(GreyView plane, Size size) {
    const double step = std::min(1.0 * plane.width / size.width, 1.0 * plane.height / size.height);
    return planes_.emplace_back(resize(Octaves(plane, step).for_step(step).view, size)).view();
  }

  std::vector<GreyImage> planes_;
};

/// Takes each crop as an object's box. One that passes scores its margin over the model's min_score. One that
/// fails scores between -n and 1 - n, where n counts the stages that it did not pass.
inline std::vector<float> classify(const SoftCascade& model, Span<const ImageView> crops) {
  const float pixels = model.stages.back().geometry.object_pixels;
  const double zoom = pixels / model.window_size();
  const Size size{round_half_even(model.window.width * zoom) + 1,
                  round_half_even(model.window.height * zoom) + 1};
  Team alone;
  ResizedCrops resized;
  for (const ImageView& crop : crops) resized.add(crop, size, model.reads_colour, alone);
  const Pose centred{size.width / 2.0f, size.height / 2.0f, std::sqrt(1.0f * size.width * size.height), 0, 0};
  std::vector<Candidate> candidates(crops.size(), {centred, 0});
  std::vector<float> scores(crops.size());
  for (size_t index = 0; index < model.stages.size(); ++index) {
    const SoftStage& stage = model.stages[index];
    const size_t stages_left = model.stages.size() - index;
    double threshold = stage.threshold;
    if (stages_left == 1) {
      threshold = model.min_score;
    } else if (index == 0) {
      // The scan has no threshold of its own, so its last rejection stands in.
      threshold =
          model.checks() ? model.rejections[(kLargeObjects + 1) * model.checks() - 1] * stage.score_unit : 0;
    }
    for (int iteration = 0; iteration < stage.iterations; ++iteration)
      run_iteration(model, stage, iteration, resized.images, candidates, alone);
    for (size_t i = 0; i < crops.size(); ++i) {
      if (!(scores[i] >= 0)) continue;  // An earlier stage has rejected it.
      const double margin = std::clamp(candidates[i].score - threshold, -1e6, 1e6);
      // A negative margin is mapped into (0, 1), so that a near miss ranks above a clear one.
      scores[i] = static_cast<float>(margin >= 0 ? margin : 1 / (1.001 - margin) - stages_left);
    }
  }
  return scores;
}

}  // namespace mien
