// Similarity transforms, and the least-squares fit of one between two shapes.
#pragma once

#include <cmath>
#include <vector>

#include "mien/core/memory.hpp"

namespace mien {

/// An array of points has the layout of an array in which x and y alternate.
struct Point {
  double x = 0, y = 0;
};

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(double factor, Point point) { return {factor * point.x, factor * point.y}; }
inline double length(Point vector) { return std::sqrt(vector.x * vector.x + vector.y * vector.y); }

/// The matrix [[a, -b], [b, a]], which is also the complex number a + ib.
template <class Real>
struct ScaledRotation {
  Real a = 1, b = 0;

  double scale() const { return length({a, b}); }
  Point operator()(Point point) const { return {a * point.x - b * point.y, b * point.x + a * point.y}; }
};

/// A rotation and a scaling about the origin, followed by a shift.
struct Similarity {
  ScaledRotation<double> turn;
  Point shift;

  Point operator()(Point point) const { return turn(point) + shift; }
};

/// Finds the similarity that takes one source shape nearest to any number of targets, by least squares.
/// In every shape x and y alternate, and a target has as many points as the source.
class SimilarityFitter {
 public:
  SimilarityFitter() = default;

  template <class Real>
  SimilarityFitter(const Real* source, size_t points) : centred_(2 * points) {
    centre_ = centroid(source);
    for (size_t i = 0; i < centred_.size(); ++i) {
      centred_[i] = source[i] - (i % 2 ? centre_.y : centre_.x);
      spread_ += centred_[i] * centred_[i];
    }
  }

  /// The rotation and the scale alone. They are the identity if the source has no extent.
  template <class Real>
  ScaledRotation<Real> turn_to(const Real* target) const {
    if (spread_ < kLeastSpread) return {};
    double xx = 0, yy = 0, xy = 0, yx = 0;
    for (size_t i = 0; i < centred_.size(); i += 2) {
      xx += centred_[i] * target[i], yy += centred_[i + 1] * target[i + 1];
      xy += centred_[i] * target[i + 1], yx += centred_[i + 1] * target[i];
    }
    return {static_cast<Real>((xx + yy) / spread_), static_cast<Real>((xy - yx) / spread_)};
  }

  Similarity similarity_to(const double* target) const {
    const ScaledRotation<double> turn = turn_to(target);
    return {turn, centroid(target) - turn(centre_)};
  }

 private:
  /// Points that coincide can have this much spread from the rounding of their centroid.
  static constexpr double kLeastSpread = 1e-20;

  template <class Real>
  Point centroid(const Real* shape) const {
    Point sum;
    for (size_t i = 0; i < centred_.size(); i += 2) sum = sum + Point{shape[i], shape[i + 1]};
    const double points = static_cast<double>(centred_.size() / 2);
    return {sum.x / points, sum.y / points};
  }

  std::vector<double> centred_;
  Point centre_;
  double spread_ = 0;
};

}  // namespace mien
