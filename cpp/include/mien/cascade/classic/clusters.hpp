// A classic cascade's detections: scan, group, clip and score.
#pragma once

#include "mien/cascade/classic/scan.hpp"
#include "mien/cascade/group.hpp"

namespace mien {

/// Scans, groups unless `min_count` is 0, and clips to the image. A cluster's weight is its best last-stage
/// sum.
inline std::vector<Cluster> find_clusters(const Cascade& cascade, const ImageView& image,
                                          const ScanOptions& options, int min_count,
                                          ScanCost* cost = nullptr) {
  std::vector<Cluster> clusters;
  for (const Hit& hit : scan(cascade, image, options, cost)) clusters.push_back({hit.box, 1, hit.sum});
  if (min_count > 0) clusters = group(clusters, min_count);
  for (Cluster& cluster : clusters) {
    cluster.box.width = std::min(cluster.box.width, image.width - cluster.box.x);
    cluster.box.height = std::min(cluster.box.height, image.height - cluster.box.y);
  }
  const auto empty = [](const Cluster& cluster) { return cluster.box.width <= 0 || cluster.box.height <= 0; };
  clusters.erase(std::remove_if(clusters.begin(), clusters.end(), empty), clusters.end());
  return clusters;
}

inline ScanOptions scan_options_for(const CascadeModel& model, const DetectOptions& options) {
  constexpr double kAnySize = INT_MAX;
  const SizeRange range = SizeRange::of(model, options);
  ScanOptions scan;
  scan.pyramid.scale_factor = range.scale_factor;
  scan.pyramid.min_box.width = static_cast<int>(std::ceil(std::min(range.min_size, kAnySize)));
  scan.pyramid.max_box.width = static_cast<int>(std::min(range.max_size, kAnySize));
  scan.threads = options.threads;
  return scan;
}

inline double default_min_score(const Cascade& cascade, bool grouped) {
  return grouped ? cascade.min_score : 0;
}

/// A group scores its number of windows, plus m / (1 + m) for the best margin m by which one passed the last
/// stage. A single window scores that margin.
inline std::vector<Detection> detect_upright(const Cascade& cascade, const ImageView& image,
                                             const DetectOptions& options, ScanCost& cost) {
  std::vector<Detection> found;
  for (const auto& [box, count, weight] :
       find_clusters(cascade, image, scan_options_for(cascade, options), options.group, &cost)) {
    const double margin = std::max(weight - cascade.stages.back().threshold, 0.0);
    const float grouped =
        std::min(static_cast<float>(count + margin / (1 + margin)), std::nextafter(count + 1.0f, 0.0f));
    found.push_back({box_of(box), options.group ? grouped : static_cast<float>(margin)});
  }
  return found;
}

/// Window::score of a whole crop, resized to the model's window.
inline double classify(const CascadeModel& model, const ImageView& crop) {
  return Window(model, resize(AsGrey(crop, model.grey).view(), model.window).view()).score();
}

inline std::vector<float> classify(const CascadeModel& model, Span<const ImageView> crops) {
  std::vector<float> scores;
  for (const ImageView& crop : crops) scores.push_back(static_cast<float>(classify(model, crop)));
  return scores;
}

}  // namespace mien
