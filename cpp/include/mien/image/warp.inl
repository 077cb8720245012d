/// A block samples a run of eight places. Its sources lie within 16 columns, so a byte shuffle picks them
/// from each row that the run crosses.
class RunSampler {
 public:
  MIEN_INLINE RunSampler(const FixedGrid& grid, ptrdiff_t bytes_per_row)
      : bytes_per_row_(bytes_per_row),
        rows_(((kWarpRun - 1) * std::abs(grid.yu) + 2 * kWarpOne - 1) / kWarpOne) {
    for (int lane = 0; lane < kLanes16; ++lane) {
      along_x_[lane] = static_cast<uint16_t>(lane % kWarpRun * grid.xu);
      along_y_[lane] = static_cast<uint16_t>(lane % kWarpRun * grid.yu);
    }
    for (int lane = 0; lane < kBytes; ++lane) own_x_[lane] = static_cast<uint8_t>(lane / 16 * 4 + lane % 2);
  }

  /// For each run, `offsets` has the corner of its sources, and `starts` its first place from there: x, then
  /// y.
  MIEN_INLINE U16 sample(const uint8_t* pixels, const int32_t* offsets, const int32_t* starts) const {
    const U8 words = splat_block(starts);
    const U16 x = U16(shuffle_bytes(words, own_x_)) + along_x_,
              y = U16(shuffle_bytes(words, own_x_ + 2)) + along_y_;
    const U16 cell = x >> 12 | (y >> 8 & 0xF0), right = x >> 8 & 15, down = y >> 8 & 15;
    U8 indices = U8((cell | cell << 8) + 256), upper = {}, lower = {};
    U8 row = load_blocks(offsets, 1, pixels);
    for (int left = rows_; left; --left, indices -= 16) {
      upper |= look_up_or_zero(row, indices);
      row = load_blocks(offsets, 1, pixels += bytes_per_row_);
      lower |= look_up_or_zero(row, indices);
    }
    const U8 across = U8((right << 8) - right + 16);
    const U16 above = multiply_pairs(upper, across), below = multiply_pairs(lower, across);
    return ((above << 4) + (below - above) * down + 128) >> 8;
  }

 private:
  ptrdiff_t bytes_per_row_;
  int rows_;
  U16 along_x_, along_y_;
  U8 own_x_;
};

inline void sample_grid(GreyView image, FixedGrid grid, Size size, uint8_t* out) {
  const RunSampler sampler(grid, image.bytes_per_row);
  const int32_t leftmost = std::min(0, (kWarpRun - 1) * grid.xu),
                topmost = std::min(0, (kWarpRun - 1) * grid.yu);
  I32 counting;
  for (int lane = 0; lane < kLanes32; ++lane) counting[lane] = lane;
  alignas(kBytes) int32_t offsets[kMaxWarpSide + kLanes32], starts[kMaxWarpSide + kLanes32];
  for (int u = 0; u < size.width; u += kWarpRun) {
    for (int v = 0; v < size.height; v += kLanes32) {
      const I32 x = grid.x + u * grid.xu + (counting + v) * grid.xv,
                y = grid.y + u * grid.yu + (counting + v) * grid.yv;
      const I32 column = (x + leftmost) >> kWarpFractionBits, row = (y + topmost) >> kWarpFractionBits;
      store(offsets + v, row * static_cast<int32_t>(image.bytes_per_row) + column);
      store(starts + v, U32(x - column * kWarpOne) | U32(y - row * kWarpOne) << 16);
    }
    for (int v = 0; v < size.height; v += kBlocks) {
      const U16 values = sampler.sample(image.row(0), offsets + v, starts + v);
      uint64_t runs[kBytes / 8];
      store(runs, pack_bytes(values, values));
#pragma GCC unroll 4
      for (int block = 0; block < kBlocks; ++block)
        store(out + (v + block) * size.width + u, runs[2 * block]);
    }
  }
}
