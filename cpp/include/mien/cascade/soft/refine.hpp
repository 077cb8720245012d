// Takes a soft cascade's candidates through its later stages, to detections.
#pragma once

#include "mien/cascade/soft/predict.hpp"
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

/// Halves the image again and again, until its longer side has about eight pixels.
inline Octaves octaves_of(GreyView image) { return {image, std::max(image.width, image.height) / 8.0}; }

/// Scores each candidate where it is, and then moves it. Its score becomes the mean over the stage's
/// iterations, which count from 0. `images` holds one image for all candidates, or one for each.
inline void run_iteration(const SoftStage& stage, int iteration, Span<const Octaves> images,
                          std::vector<Candidate>& candidates, int threads) {
  constexpr double kPatchesPerThread = 100;
  const size_t count = candidates.size();
  const auto cut = [&](size_t index, uint8_t* room) -> const uint8_t* {
    stage.geometry.cut(images[images.size() > 1 ? index : 0], candidates[index].pose, room);
    return room;
  };
  const auto [scores, moves] = predict(stage, count, cut, threads_for(count, kPatchesPerThread, threads));
  for (size_t i = 0; i < count; ++i) {
    auto& [pose, score] = candidates[i];
    if (stage.regressor.size()) pose = moved(pose, &moves[i * kMoveOutputs]);
    score = (scores[i] + iteration * score) / (iteration + 1);
  }
}

/// The regressor moves neighbouring candidates to one place. Keeping only the best of them saves work.
inline void drop_duplicates(std::vector<Candidate>& candidates, Size window) {
  constexpr double kLeastOverlap = 0.75;
  suppress(
      candidates, [&](const Candidate& each) { return box_of(each.pose, window); },
      [](const Box& a, const Box& b) { return overlap_over_union(a, b) > kLeastOverlap; });
}

/// Runs the stages from `first` to before `end`.
inline void refine(const SoftCascade& model, const Octaves& image, std::vector<Candidate>& candidates,
                   size_t first, size_t end, int threads, ScanCost& cost) {
  for (size_t index = first; index < end; ++index) {
    const SoftStage& stage = model.stages[index];
    const auto fails = [&](const Candidate& each) { return !(each.score >= stage.threshold); };
    for (int iteration = 0; iteration < stage.iterations; ++iteration) {
      const bool have_moved = index > 1 || iteration > 0;
      if (have_moved) drop_duplicates(candidates, model.window);
      cost.features +=
          candidates.size() * stage.sides * (stage.classifier.tests.size() + stage.regressor.tests.size());
      run_iteration(stage, iteration, {&image, 1}, candidates, threads);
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
  std::vector<Candidate> candidates = scan(model, octaves, sizes, /*peaks=*/true, threads, cost);
  refine(model, octaves, candidates, 1, model.stages.size(), threads, cost);
  return candidates;
}

/// Gives each object the score of its best candidate, and the mean pose of those that are nearly as good.
inline std::vector<Candidate> merge(std::vector<Candidate> candidates, Size window) {
  const auto box = [&](const Candidate& each) { return box_of(each.pose, window); };
  const std::vector<size_t> leaders = find_leaders(candidates, box, on_one_object);
  // A candidate counts if it overlaps the best one this much. Its weight falls off with the gap in score.
  constexpr double kLeastOverlap = 0.5, kTemperature = 3;
  struct WeightedSum {
    double x, y, size, angle, stretch, weight;
  };
  std::vector<WeightedSum> sums(candidates.size());
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Candidate &own = candidates[i], &leader = candidates[leaders[i]];
    if (overlap_over_union(box(own), box(leader)) < kLeastOverlap) continue;
    const double weight = std::exp((own.score - leader.score) / kTemperature);
    WeightedSum& sum = sums[leaders[i]];
    sum.x += weight * own.pose.x;
    sum.y += weight * own.pose.y;
    sum.size += weight * own.pose.size;
    sum.angle += weight * own.pose.angle;
    sum.stretch += weight * own.pose.stretch;
    sum.weight += weight;
  }
  std::vector<Candidate> merged;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (leaders[i] != i) continue;
    const WeightedSum& sum = sums[i];
    const auto mean = [&](double total) { return static_cast<float>(total / sum.weight); };
    merged.push_back({{mean(sum.x), mean(sum.y), mean(sum.size), mean(sum.angle), mean(sum.stretch)},
                      candidates[i].score});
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
    // A size is only an estimate, so a box that is a little past a limit is resized to the limit, not
    // dropped.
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
