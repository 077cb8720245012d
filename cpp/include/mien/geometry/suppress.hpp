// Keeps the best of each set of overlapping boxes, in about n log n time.
#pragma once

#include <limits>
#include <numeric>

#include "mien/geometry/box_index.hpp"
#include "mien/geometry/overlap.hpp"

namespace mien {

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
    // A box that touches this one starts before this one ends, and ends after this one starts.
    const auto [left, top, right, bottom] = edges[best];
    unclaimed.search({-far, -far, left, top}, {right, bottom, far, far}, [&](size_t other) {
      if (other > best && !absorbs(boxes[best], boxes[other])) return BoxIndex::Action::keep;
      if (other > best) leaders[other] = best;
      return BoxIndex::Action::remove;
    });
  }
  return leaders;
}

/// Non-maximum suppression: keeps only the items that no better one absorbs, best first.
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
