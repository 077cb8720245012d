// The records of a soft cascade's file, and their limits. docs/formats.md describes the arrays.
#pragma once

#include "mien/cascade/soft/ferns.hpp"
#include "mien/cascade/soft/pose.hpp"

namespace mien {

inline constexpr size_t kMaxSoftStages = 8;
inline constexpr int kMaxFerns = 1 << 22;
/// The leaf of a later stage is a code whose length is a multiple of this.
inline constexpr int kCodeStep = 16;
inline constexpr int kMaxCodeBytes = 64, kMaxComponents = 64;

struct StageLayout {
  int32_t columns, rows, ferns;
  int32_t code_bytes;  ///< 1 in the scan, whose leaves are scores.
  /// The components: those for views of the object, and those for kinds of background.
  int32_t views, backgrounds;
  int32_t iterations;  ///< How often each candidate is scored and moved.
  /// So many first iterations are left out of the mean score, because they see the candidate off its object.
  /// If there are any, the later iterations average their moves too.
  int32_t settling;
  int32_t mirrors;  ///< 1 if every second iteration sees the mirror image.

  /// A score for each component, and then each of the move's outputs for each view.
  int outputs() const { return views + backgrounds + kMoveOutputs * views; }
};

struct StageValues {
  float object_pixels;
  float threshold;  ///< A candidate with a lower score is rejected.
  float score_unit;
};

/// The rows of the scan's rejections. Between small and large objects, they are interpolated.
enum RejectionRow { kSmallObjects, kLargeObjects, kTurnedObjects, kRejectionRows };

}  // namespace mien
