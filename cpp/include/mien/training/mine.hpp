// Collects a classic cascade's false positives, pixel for pixel as the scan saw them.
#pragma once

#include <random>

#include "mien/cascade/classic/scan.hpp"
#include "mien/geometry/overlap.hpp"

namespace mien {

struct MiningJob {
  GreyView image;
  Span<const Box> objects;  ///< A window whose IoU with one exceeds `max_overlap` is no negative.
  Span<const Box> ignored;  ///< Nor is a window that touches one of these.
  double max_overlap, scale_factor;
  size_t most;
  uint64_t seed;
};

struct Mined {
  std::vector<uint8_t> crops;  ///< A uniform sample of at most `most` false positives.
  int64_t false_positives = 0, windows = 0;
};

/// Drops the hits that are no negatives, and keeps a uniform sample of the others.
inline Mined sample_negatives(std::vector<Hit>& hits, const MiningJob& job, ScanCost cost) {
  const auto is_no_negative = [&](const Hit& hit) {
    const Box box = box_of(hit.box);
    const auto covers = [&](const Box& object) { return overlap_over_union(box, object) > job.max_overlap; };
    const auto touches = [&](const Box& region) { return shared_area(box, region) > 0; };
    return std::any_of(job.objects.begin(), job.objects.end(), covers) ||
           std::any_of(job.ignored.begin(), job.ignored.end(), touches);
  };
  hits.erase(std::remove_if(hits.begin(), hits.end(), is_no_negative), hits.end());
  Mined mined{{}, static_cast<int64_t>(hits.size()), cost.windows};
  std::mt19937_64 random(job.seed);
  const size_t kept = std::min(job.most, hits.size());
  for (size_t i = 0; i < kept; ++i) std::swap(hits[i], hits[i + random() % (hits.size() - i)]);
  hits.resize(kept);
  return mined;
}

/// Collects the windows that the cascade wrongly accepts.
inline Mined mine(const Cascade& cascade, const MiningJob& job) {
  ScanOptions options;
  options.pyramid.scale_factor = job.scale_factor;
  ScanCost cost;
  std::vector<Hit> hits = scan(cascade, job.image, options, &cost);
  Mined mined = sample_negatives(hits, job, cost);
  const Size window = cascade.window;
  for (const Hit& hit : hits) {
    const PyramidLevel level({job.image.width, job.image.height}, window, hit.scale);
    const GreyImage crop =
        resize(job.image, level.size, {hit.origin.x, hit.origin.y, window.width, window.height});
    mined.crops.insert(mined.crops.end(), crop.row(0), crop.row(window.height));
  }
  return mined;
}

}  // namespace mien
