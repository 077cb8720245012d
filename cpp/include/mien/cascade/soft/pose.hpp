// Where a soft cascade takes an object to be, and how a stage corrects that.
#pragma once

#include "mien/image/warp.hpp"

namespace mien {

inline constexpr double kDegreesPerRadian = 57.295779513082321;
inline constexpr double kQuarterTurn = 90 / kDegreesPerRadian;

/// Where an object lies: its centre, the root of its area, and its roll in radians, anticlockwise.
struct Pose {
  float x, y, size, angle;
  float stretch;  ///< The logarithm of its width over its height, less that of the model's window.
};

struct Candidate {
  Pose pose;
  float score;
};

/// The outputs of a stage's regression, which take a pose onto its object. The shifts are along the object's
/// own axes, in units of its size. The stretch replaces that of the pose, and the others add to it.
enum MoveOutput { kShiftX, kShiftY, kLogScale, kTurn, kStretch };
inline constexpr int kMoveOutputs = kStretch + 1;

inline Pose moved(const Pose& pose, const float* move) {
  const auto limited = [&](MoveOutput output) { return std::clamp(move[output], -1.0f, 1.0f); };
  const Placement object = Placement::of(pose.x, pose.y, pose.size, pose.angle);
  const float u = limited(kShiftX), v = limited(kShiftY);
  return {object.x_of(u, v), object.y_of(u, v), pose.size * std::exp(limited(kLogScale)),
          pose.angle + limited(kTurn), limited(kStretch)};
}

/// The box of the object if it were upright.
inline Box box_of(const Pose& pose, Size window, double scale = 1) {
  const double widening = std::sqrt(std::exp(pose.stretch) * window.width / window.height);
  const double width = scale * pose.size * widening, height = scale * pose.size / widening;
  return {pose.x - width / 2, pose.y - height / 2, width, height};
}

/// The box around the ellipse that fits `box`, once that is turned.
inline Box turned_box(const Box& box, double degrees) {
  if (degrees == 0) return box;
  const double cosine = std::cos(degrees / kDegreesPerRadian), sine = std::sin(degrees / kDegreesPerRadian);
  const double width = std::hypot(box.width * cosine, box.height * sine),
               height = std::hypot(box.width * sine, box.height * cosine);
  return {box.x + (box.width - width) / 2, box.y + (box.height - height) / 2, width, height};
}

}  // namespace mien
