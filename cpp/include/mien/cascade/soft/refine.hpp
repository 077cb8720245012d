// Takes a soft cascade's candidates through its later stages, to detections.
#pragma once

#include "mien/cascade/soft/predict.hpp"
#include "mien/cascade/soft/scan.hpp"
#include "mien/geometry/suppress.hpp"
#include "mien/image/levels.hpp"

namespace mien {

/// The upright box that is reported for a pose.
inline Box outline_of(const SoftCascade& model, const Pose& pose) {
  return turned_box(box_of(pose, model.window), model.turns_boxes ? pose.angle * kDegreesPerRadian : 0);
}

/// A patch is upright and of one size, so the ferns cannot tell that a pose is a rare or an unreliable one.
inline float penalty_of(const SoftCascade& model, const Pose& pose) {
  constexpr double kFreeRoll = 30, kFullRoll = 75;
  const double degrees = std::fabs(std::remainder(pose.angle * kDegreesPerRadian, 360));
  const double rolled = std::clamp((degrees - kFreeRoll) / (kFullRoll - kFreeRoll), 0.0, 1.0);
  const double halvings = std::clamp(std::log2(model.window_size() / pose.size), 0.0, 4.0);
  return static_cast<float>(model.roll_penalty * rolled + model.size_penalty * halvings);
}

/// Scores each candidate where it is, and then moves it. Its score becomes the mean over the iterations that
/// count. `images` holds one image for all candidates, or one for each.
inline void run_iteration(const SoftCascade& model, const SoftStage& stage, int iteration,
                          Span<const ColourOctaves> images, std::vector<Candidate>& candidates, Team& team) {
  const float side = stage.mirrors && iteration % 2 ? -1 : 1;
  const auto cut = [&](size_t index, uint8_t* room) -> const uint8_t* {
    stage.geometry.cut(images[images.size() > 1 ? index : 0], candidates[index].pose, room, {side});
    return room;
  };
  std::vector<Prediction> predictions = predict(stage, candidates.size(), cut, team);
  const int counted = std::max(iteration - stage.settling, 0);
  for (size_t i = 0; i < candidates.size(); ++i) {
    auto& [pose, score] = candidates[i];
    auto& [own_score, move] = predictions[i];
    move[kShiftX] *= side, move[kTurn] *= side;
    if (stage.settling > 0) {
      // A candidate that has settled goes to the mean of the places that it is sent to, which is steadier.
      for (MoveOutput output : {kShiftX, kShiftY, kLogScale, kTurn}) move[output] /= counted + 1;
      move[kStretch] = (move[kStretch] + counted * pose.stretch) / (counted + 1);
    }
    pose = moved(pose, move);
    score = (own_score - penalty_of(model, pose) + counted * score) / (counted + 1);
  }
}

/// A stage moves neighbouring candidates to one place. Keeping only the best of them saves work.
inline void drop_duplicates(const SoftCascade& model, std::vector<Candidate>& candidates) {
  constexpr double kLeastOverlap = 0.75;
  suppress(
      candidates, [&](const Candidate& each) { return outline_of(model, each.pose); },
      [](const Box& a, const Box& b) { return overlap_over_union(a, b) > kLeastOverlap; });
}

/// Every candidate of these sizes that passes all stages.
inline std::vector<Candidate> find_candidates(const SoftCascade& model, const ColourOctaves& image,
                                              Span<const float> sizes, Team& team, ScanCost& cost) {
  std::vector<Candidate> candidates = scan(model, image, sizes, /*peaks=*/true, team, cost);
  for (size_t index = 1; index < model.stages.size(); ++index) {
    const SoftStage& stage = model.stages[index];
    const auto fails = [&](const Candidate& each) { return !(each.score >= stage.threshold); };
    for (int iteration = 0; iteration < stage.iterations; ++iteration) {
      const bool have_moved = index > 1 || iteration > 0;
      if (have_moved) drop_duplicates(model, candidates);
      cost.features += candidates.size() * stage.tests.size();
      run_iteration(model, stage, iteration, {&image, 1}, candidates, team);
      candidates.erase(std::remove_if(candidates.begin(), candidates.end(), fails), candidates.end());
    }
  }
  return candidates;
}

/// Gives each object the score of its best candidate, and the mean pose of those that are nearly as good.
inline std::vector<Candidate> merge(const SoftCascade& model, std::vector<Candidate> candidates) {
  const auto box = [&](const Candidate& each) { return outline_of(model, each.pose); };
  const std::vector<size_t> leaders = find_leaders(candidates, box, on_one_object);
  // A candidate counts if it overlaps the best one this much, at a like roll. Its weight falls off with the
  // gap in score.
  constexpr double kLeastOverlap = 0.5, kTemperature = 3;
  struct WeightedSum {
    double x, y, size, angle, stretch, weight;
  };
  std::vector<WeightedSum> sums(candidates.size());
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Candidate &own = candidates[i], &leader = candidates[leaders[i]];
    const double turn = std::remainder(own.pose.angle - leader.pose.angle, 4 * kQuarterTurn);
    if (overlap_over_union(box(own), box(leader)) < kLeastOverlap || std::fabs(turn) > kQuarterTurn / 2)
      continue;
    const double weight = std::exp((own.score - leader.score) / kTemperature);
    WeightedSum& sum = sums[leaders[i]];
    sum.x += weight * own.pose.x;
    sum.y += weight * own.pose.y;
    sum.size += weight * own.pose.size;
    sum.angle += weight * (leader.pose.angle + turn);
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
  const std::vector<float> sizes = plan_object_sizes(model, {image.width, image.height}, range);
  if (sizes.empty()) return {};
  // Starting a thread pays if it gets about this many of the smallest objects' worth of the image.
  constexpr double kObjectAreasPerThread = 50, kPixelsPerThread = 1e6;
  const double pixels = 1.0 * image.width * image.height;
  const double shares = pixels / (sizes[0] * sizes[0]) / kObjectAreasPerThread + pixels / kPixelsPerThread;
  std::vector<Candidate> candidates;
  Team::gather(threads_for(shares, 1, options.threads), [&](Team& team) {
    const AsColour planes(image, model.reads_colour, team);
    const Levelled levelled(planes.view());
    candidates = find_candidates(model, ColourOctaves(levelled.view(), team), sizes, team, cost);
  });
  if (options.group) candidates = merge(model, std::move(candidates));
  std::vector<Detection> found;
  for (auto [pose, score] : candidates) {
    // A size is only an estimate, so a box that is a little past a limit is resized to the limit, not
    // dropped.
    constexpr double kLeeway = 1.12;
    const double width = box_of(pose, model.window).width;
    const double fitted = std::clamp(width, options.min_size.value_or(0), range.max_size) / width;
    if (!(fitted < kLeeway && fitted > 1 / kLeeway)) continue;
    const double degrees = std::remainder(pose.angle * kDegreesPerRadian, 360);
    found.push_back({box_of(pose, model.window, fitted), score, static_cast<float>(degrees)});
  }
  return found;
}

}  // namespace mien
