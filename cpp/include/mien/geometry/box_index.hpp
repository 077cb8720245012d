#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "mien/core/view.hpp"

namespace mien {

/// Left, top, right and bottom.
using Edges = std::array<double, 4>;

inline Edges edges_of(Rect r) { return {1.0 * r.x, 1.0 * r.y, 1.0 * r.x + r.width, 1.0 * r.y + r.height}; }

/// A k-d tree over the edges of boxes, from which boxes can be removed.
class BoxIndex {
 public:
  enum class Action { keep, remove, stop };

  explicit BoxIndex(const std::vector<Edges>& boxes) : items_(boxes.size()), nodes_(boxes.size() / 2 + 2) {
    for (size_t i = 0; i < boxes.size(); ++i) items_[i] = {boxes[i], i, false};
    if (!boxes.empty()) build(1, 0, boxes.size());
  }

  /// Calls `visit(index)`, which returns an Action, for each box whose edges all lie from `low` to `high`.
  template <class Visit>
  void search(const Edges& low, const Edges& high, const Visit& visit) {
    search(1, 0, items_.size(), low, high, visit);
  }

 private:
  static constexpr size_t kLeafSize = 12;
  struct Item {
    Edges edges;
    size_t index;
    bool removed;
  };
  struct Node {
    Edges low, high;
    size_t remaining = 0;
  };

  static bool overlap(const Edges& low1, const Edges& high1, const Edges& low2, const Edges& high2) {
    bool all = true;
    for (int i = 0; i < 4; ++i) all &= int{low1[i] <= high2[i]} & int{low2[i] <= high1[i]};
    return all;
  }

  void build(size_t at, size_t first, size_t end) {
    Node& node = nodes_[at] = {items_[first].edges, items_[first].edges, end - first};
    int widest = 0;
    for (int axis = 0; axis < 4; ++axis) {
      for (size_t i = first; i < end; ++i) {
        node.low[axis] = std::min(node.low[axis], items_[i].edges[axis]);
        node.high[axis] = std::max(node.high[axis], items_[i].edges[axis]);
      }
      if (node.high[axis] - node.low[axis] > node.high[widest] - node.low[widest]) widest = axis;
    }
    if (end - first <= kLeafSize) return;
    const size_t middle = (first + end) / 2;
    std::nth_element(items_.begin() + first, items_.begin() + middle, items_.begin() + end,
                     [widest](const Item& a, const Item& b) { return a.edges[widest] < b.edges[widest]; });
    build(2 * at, first, middle);
    build(2 * at + 1, middle, end);
  }

  /// Returns whether to go on.
  template <class Visit>
  bool search(size_t at, size_t first, size_t end, const Edges& low, const Edges& high, const Visit& visit) {
    Node& node = nodes_[at];
    if (!node.remaining || !overlap(node.low, node.high, low, high)) return true;
    if (end - first > kLeafSize) {
      const size_t middle = (first + end) / 2;
      const bool goes_on = search(2 * at, first, middle, low, high, visit) &&
                           search(2 * at + 1, middle, end, low, high, visit);
      node.remaining = nodes_[2 * at].remaining + nodes_[2 * at + 1].remaining;
      return goes_on;
    }
    for (Item& item : Span<Item>(&items_[first], end - first)) {
      if (item.removed || !overlap(item.edges, item.edges, low, high)) continue;
      const Action action = visit(item.index);
      if (action == Action::stop) return false;
      item.removed = action == Action::remove;
      node.remaining -= item.removed;
    }
    return true;
  }

  std::vector<Item> items_;
  std::vector<Node> nodes_;
};

}  // namespace mien
