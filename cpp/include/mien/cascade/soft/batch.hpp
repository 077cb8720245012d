// The planes of several patches at once, with a patch in each lane. Training and detection both use them.
#pragma once

#include <functional>

#include "mien/cascade/soft/patch.hpp"

namespace mien {

/// Returns patch `index`, either where it lies or after writing it to `room`.
using PatchSource = std::function<const uint8_t*(size_t index, uint8_t* room)>;

inline constexpr int kNarrowBatch = 8, kWideBatch = 16;

/// A wide batch takes less time for each patch, but only while its planes fit the second-level cache.
inline bool suits_wide_batch(const PatchGeometry& geometry, size_t count) {
  constexpr int kMostCells = 600;
  return count > kWideBatch && geometry.columns() * geometry.rows() <= kMostCells;
}

}  // namespace mien

#define MIEN_KERNEL "mien/cascade/soft/batch.inl"
#include "mien/core/each_target.inl"
