// Merges overlapping windows by OpenCV's rules, in about n log n time.
#pragma once

#include <cmath>
#include <limits>

#include "mien/geometry/box_index.hpp"
#include "mien/image/pyramid.hpp"

namespace mien {

inline constexpr double kGroupTolerance = 0.2;

struct Cluster {
  Rect box;
  int32_t count;
  double weight;  ///< The greatest of its members'.
};

namespace detail {

/// Two boxes are linked if no edge differs by more than `tolerance` times their mean shorter side.
inline std::vector<Cluster> merge_linked(const std::vector<Cluster>& windows, double tolerance) {
  std::vector<Edges> edges;
  for (const Cluster& window : windows) edges.push_back(edges_of(window.box));
  BoxIndex unmerged(edges);
  std::vector<bool> merged(windows.size());
  std::vector<Cluster> clusters;
  std::vector<size_t> members;
  for (size_t seed = 0; seed < windows.size(); ++seed) {
    if (merged[seed]) continue;
    merged[seed] = true;
    members.assign(1, seed);
    int64_t sums[4] = {};
    double weight = windows[seed].weight;
    for (size_t next = 0; next < members.size(); ++next) {
      const Rect box = windows[members[next]].box;
      const auto reach = [&](Rect other) {
        return tolerance * (1.0 * std::min(box.width, other.width) + std::min(box.height, other.height)) *
               0.5;
      };
      const Edges own = edges[members[next]];
      Edges low = own, high = own;
      for (int i = 0; i < 4; ++i) low[i] -= reach(box), high[i] += reach(box);
      unmerged.search(low, high, [&](size_t other) {
        if (merged[other]) return BoxIndex::Action::remove;
        for (int i = 0; i < 4; ++i) {
          if (std::fabs(edges[other][i] - own[i]) > reach(windows[other].box)) return BoxIndex::Action::keep;
        }
        merged[other] = true;
        members.push_back(other);
        return BoxIndex::Action::remove;
      });
      sums[0] += box.x, sums[1] += box.y, sums[2] += box.width, sums[3] += box.height;
      weight = std::max(weight, windows[members[next]].weight);
    }
    const float share = 1.0f / static_cast<float>(members.size());
    const auto mean = [&](int i) { return round_half_even(static_cast<float>(sums[i]) * share); };
    clusters.push_back({{mean(0), mean(1), mean(2), mean(3)}, static_cast<int32_t>(members.size()), weight});
  }
  return clusters;
}

/// A cluster gives way to a stronger one around it. With fewer than three windows, it gives way to any.
inline std::vector<Cluster> drop_nested(const std::vector<Cluster>& clusters, double tolerance) {
  std::vector<Edges> grown;
  for (const Cluster& cluster : clusters) {
    const double dx = std::nearbyint(tolerance * cluster.box.width),
                 dy = std::nearbyint(tolerance * cluster.box.height);
    const Edges own = edges_of(cluster.box);
    grown.push_back({own[0] - dx, own[1] - dy, own[2] + dx, own[3] + dy});
  }
  BoxIndex surroundings(grown);
  constexpr double far = std::numeric_limits<double>::infinity();
  std::vector<Cluster> kept;
  for (size_t inner = 0; inner < clusters.size(); ++inner) {
    const Edges own = edges_of(clusters[inner].box);
    const int count = clusters[inner].count;
    bool nested = false;
    surroundings.search({-far, -far, own[2], own[3]}, {own[0], own[1], far, far}, [&](size_t outer) {
      nested = outer != inner && (clusters[outer].count > count || count < 3);
      return nested ? BoxIndex::Action::stop : BoxIndex::Action::keep;
    });
    if (!nested) kept.push_back(clusters[inner]);
  }
  return kept;
}

}  // namespace detail

/// The clusters of at least `min_count` windows, in the order of their first members.
inline std::vector<Cluster> group(const std::vector<Cluster>& windows, int min_count,
                                  double tolerance = kGroupTolerance) {
  check_argument(tolerance >= 0 && std::isfinite(tolerance), "the grouping tolerance must be 0 or more, got ",
                 tolerance);
  std::vector<Cluster> clusters = detail::merge_linked(windows, tolerance);
  const auto too_few = [&](const Cluster& cluster) { return cluster.count < min_count; };
  clusters.erase(std::remove_if(clusters.begin(), clusters.end(), too_few), clusters.end());
  return detail::drop_nested(clusters, tolerance);
}

}  // namespace mien
