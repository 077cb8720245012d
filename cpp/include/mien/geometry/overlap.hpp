// How much two boxes overlap.
#pragma once

#include <algorithm>

#include "mien/core/view.hpp"

namespace mien {

inline double area(const Box& box) { return box.width * box.height; }

inline double shared_area(const Box& a, const Box& b) {
  const double width = std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x);
  const double height = std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y);
  return std::max(width, 0.0) * std::max(height, 0.0);
}

/// The intersection over the union (IoU). It is 0 for boxes without area.
inline double overlap_over_union(const Box& a, const Box& b) {
  const double shared = shared_area(a, b);
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/// Whether most of the smaller box lies inside the other.
inline bool are_nested(const Box& a, const Box& b) {
  constexpr double kLeastShare = 0.7;
  return shared_area(a, b) > kLeastShare * std::min(area(a), area(b));
}

/// Whether two boxes are on one object: they overlap well, or one lies mostly inside the other.
inline bool on_one_object(const Box& a, const Box& b) {
  constexpr double kLeastOverlap = 0.35;
  return overlap_over_union(a, b) > kLeastOverlap || are_nested(a, b);
}

}  // namespace mien
