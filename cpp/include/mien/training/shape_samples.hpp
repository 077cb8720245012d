// Many shapes on many images at once, read and advanced by the code that fits one.
#pragma once

#include "mien/shape/fit.hpp"

namespace mien {

/// Samples are padded to a multiple of this, which is also the unit in which trees subsample them.
inline constexpr size_t kSampleBlock = 256;

struct ShapeSample {
  GreyView image;
  UnitSquare square;  ///< A negative width mirrors the image.
};

}  // namespace mien

#define MIEN_KERNEL "mien/training/shape_samples.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// Writes a row of `pixels` for each pixel of the pool, with a column for each sample, and each sample's
/// similarity.
inline void read_pool(const ShapeModel& model, Span<const ShapeSample> samples, const float* shapes,
                      const Pool& pool, uint8_t* pixels, Turn* turns, int threads) {
  const auto read = MIEN_DISPATCH(read_pool_block);
  parallel_for(ceil_div(samples.size(), kSampleBlock), threads, [&](size_t block) {
    read(model, samples, block * kSampleBlock, shapes, pool, pixels, turns);
  });
}

/// Runs all the model's levels on each of `shapes`, in place.
inline void advance_shapes(const ShapeModel& model, Span<const ShapeSample> samples, float* shapes,
                           int threads) {
  const auto advance = MIEN_DISPATCH(advance_block);
  parallel_for(ceil_div(samples.size(), kSampleBlock), threads,
               [&](size_t block) { advance(model, samples, block * kSampleBlock, shapes); });
}

}  // namespace mien
