// Takes a soft cascade's candidates through its later stages, to detections.
#pragma once

#include "mien/cascade/soft/look.hpp"
#include "mien/cascade/soft/scan.hpp"
#include "mien/geometry/suppress.hpp"
#include "mien/image/grey.hpp"
#include "mien/image/levels.hpp"

namespace mien {

inline constexpr double kDegreesPerRadian = 57.295779513082321;

/// The box of the object if it were upright.
inline Box box_of(const Pose& pose, Size window, double scale = 1) {
  const double widening = std::sqrt(std::exp(pose.stretch) * window.width / window.height);
  const double width = scale * pose.size * widening, height = scale * pose.size / widening;
  return {pose.x - width / 2, pose.y - height / 2, width, height};
}

inline Octaves octaves_of(GreyView image) { return {image, std::max(image.width, image.height) / 8.0}; }

/// Judges each candidate where it is, and then moves it. Looks count from 0. `images` holds one for all
/// candidates, or one for each.
inline void take_look(const SoftStage& stage, int look, Span<const Octaves> images,
                      std::vector<Candidate>& candidates, int threads) {
  const size_t count = candidates.size();
  const auto cut = [&](size_t index, uint8_t* room) -> const uint8_t* {
    stage.frame.cut(images[images.size() > 1 ? index : 0], candidates[index].pose, room);
    return room;
  };
  const auto [scores, moves] = look_at(stage, count, cut, threads_for(count, 100, threads));
  for (size_t i = 0; i < count; ++i) {
    auto& [pose, score] = candidates[i];
    if (stage.mover.size()) pose = moved(pose, &moves[i * kMoveOutputs]);
    score = (scores[i] + look * score) / (look + 1);
  }
}

/// Candidates that a look has moved to one place go on as one.
inline void merge_twins(std::vector<Candidate>& candidates, Size window) {
  suppress(
      candidates, [&](const Candidate& each) { return box_of(each.pose, window); },
      [](const Box& a, const Box& b) { return overlap_over_union(a, b) > 0.75; });
}

/// Runs the stages from `first` to before `end`.
inline void refine(const SoftCascade& model, const Octaves& image, std::vector<Candidate>& candidates,
                   size_t first, size_t end, int threads, ScanCost& cost) {
  for (size_t index = first; index < end; ++index) {
    const SoftStage& stage = model.stages[index];
    const auto fails = [&](const Candidate& each) { return !(each.score >= stage.threshold); };
    for (int look = 0; look < stage.looks; ++look) {
      if (index > 1 || look) merge_twins(candidates, model.window);
      cost.features +=
          candidates.size() * stage.sides * (stage.judge.tests.size() + stage.mover.tests.size());
      take_look(stage, look, {&image, 1}, candidates, threads);
      candidates.erase(std::remove_if(candidates.begin(), candidates.end(), fails), candidates.end());
    }
  }
}

/// Every candidate that passes all stages.
inline std::vector<Candidate> find_candidates(const SoftCascade& model, GreyView image,
                                              const SizeRange& range, int threads, ScanCost& cost) {
  const std::vector<float> sizes = plan_object_sizes(model, {image.width, image.height}, range);
  if (sizes.empty()) return {};
  const Levelled levelled(image);
  const Octaves octaves = octaves_of(levelled.view());
  std::vector<Candidate> candidates = scan(model, octaves, sizes, true, threads, cost);
  refine(model, octaves, candidates, 1, model.stages.size(), threads, cost);
  return candidates;
}

/// Gives each object the score of its best candidate, and the mean pose of those that are nearly as good.
inline std::vector<Candidate> merge(std::vector<Candidate> candidates, Size window) {
  const auto box = [&](const Candidate& each) { return box_of(each.pose, window); };
  const std::vector<size_t> leaders = find_leaders(candidates, box, on_one_object);
  std::vector<std::array<double, 6>> sums(candidates.size());
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Candidate &own = candidates[i], &leader = candidates[leaders[i]];
    if (overlap_over_union(box(own), box(leader)) < 0.5) continue;
    const double weight = std::exp((own.score - leader.score) / 3.0);
    const double terms[] = {own.pose.x, own.pose.y, own.pose.size, own.pose.angle, own.pose.stretch, 1};
    for (int k = 0; k < 6; ++k) sums[leaders[i]][k] += weight * terms[k];
  }
  std::vector<Candidate> merged;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (leaders[i] != i) continue;
    const auto mean = [&](int k) { return static_cast<float>(sums[i][k] / sums[i][5]); };
    merged.push_back({{mean(0), mean(1), mean(2), mean(3), mean(4)}, candidates[i].score});
  }
  return merged;
}

inline double default_min_score(const SoftCascade& model, bool) { return model.min_score; }

/// Each box is that of the object if it were upright.
inline std::vector<Detection> detect_upright(const SoftCascade& model, const ImageView& image,
                                             const DetectOptions& options, ScanCost& cost) {
  const SizeRange range = SizeRange::of(model, options);
  const AsGrey grey(image, GreyFormula::luma, options.threads);
  std::vector<Candidate> candidates = find_candidates(model, grey.view(), range, options.threads, cost);
  if (options.group) candidates = merge(std::move(candidates), model.window);
  std::vector<Detection> found;
  for (auto [pose, score] : candidates) {
    // A size is only an estimate, so one that is a little past a limit takes the limit's.
    constexpr double kLeeway = 1.12;
    const double width = box_of(pose, model.window).width;
    const double fitted = std::clamp(width, options.min_size.value_or(0), range.max_size) / width;
    if (!(fitted < kLeeway && fitted > 1 / kLeeway)) continue;
    found.push_back(
        {box_of(pose, model.window, fitted), score, static_cast<float>(pose.angle * kDegreesPerRadian)});
  }
  return found;
}

}  // namespace mien
