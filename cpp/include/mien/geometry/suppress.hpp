// Keeps the best of each set of overlapping boxes, in about n log n time.
#pragma once

#include <limits>
#include <numeric>

#include "mien/geometry/box_index.hpp"

namespace mien {

inline double shared_area(const Box& a, const Box& b) {
  const double width = std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x);
  const double height = std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y);
  return std::max(width, 0.0) * std::max(height, 0.0);
}

inline double overlap_over_union(const Box& a, const Box& b) {
  const double shared = shared_area(a, b);
  return shared / (a.width * a.height + b.width * b.height - shared);
}

/// Whether two boxes are on one object: they overlap well, or one lies mostly inside the other.
inline bool on_one_object(const Box& a, const Box& b) {
  return overlap_over_union(a, b) > 0.35 ||
         shared_area(a, b) > 0.7 * std::min(a.width * a.height, b.width * b.height);
}

/// Sorts `items`, which have scores, best first. For each, returns the index of the best kept item that
/// `absorbs` its box, or its own index if it is kept. Boxes that do not touch are never compared.
template <class Item, class BoxOf, class Absorbs>
std::vector<size_t> find_leaders(std::vector<Item>& items, const BoxOf& box_of, const Absorbs& absorbs) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Item& a, const Item& b) { return a.score > b.score; });
  std::vector<Box> boxes;
  std::vector<Edges> edges;
  for (const Item& item : items) {
    const auto [x, y, width, height] = boxes.emplace_back(box_of(item));
    edges.push_back({x, y, x + width, y + height});
  }
  BoxIndex unclaimed(edges);
  std::vector<size_t> leaders(items.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  constexpr double far = std::numeric_limits<double>::infinity();
  for (size_t best = 0; best < items.size(); ++best) {
    if (leaders[best] != best) continue;
    const Edges own = edges[best];
    unclaimed.search({-far, -far, own[0], own[1]}, {own[2], own[3], far, far}, [&](size_t other) {
      if (other > best && !absorbs(boxes[best], boxes[other])) return BoxIndex::Action::keep;
      if (other > best) leaders[other] = best;
      return BoxIndex::Action::remove;
    });
  }
  return leaders;
}

template <class Item, class BoxOf, class Absorbs>
void suppress(std::vector<Item>& items, const BoxOf& box_of, const Absorbs& absorbs) {
  const std::vector<size_t> leaders = find_leaders(items, box_of, absorbs);
  size_t kept = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    if (leaders[i] == i) items[kept++] = items[i];
  }
  items.resize(kept);
}

}  // namespace mien
