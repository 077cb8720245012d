/// The sample before a place on one axis, and the weight of the next one, out of 128.
struct Taps {
  MIEN_INLINE Taps(F32 place, int side) {
    const F32 within = clamp(place, F32{}, splat<F32>(side - 1));
    first = __builtin_convertvector(within, I32);
    first = first > side - 2 ? splat<I32>(side - 2) : first;
    weight = __builtin_convertvector((within - __builtin_convertvector(first, F32)) * 128 + 0.5f, I32);
  }

  I32 first, weight;
};

template <class Offset>
void sample_grid_with(GreyView image, Placement at, const SampleGrid& grid, uint8_t* out) {
  constexpr int run = 256;
  alignas(kBytes) Offset offsets[run];
  alignas(kBytes) int32_t across[run], down[run];
  alignas(kBytes) uint16_t pairs[2 * run];
  for (size_t start = 0; start < grid.u.size(); start += run) {
    const int count = static_cast<int>(std::min<size_t>(run, grid.u.size() - start));
    for (int i = 0; i < count; i += kLanes32) {
      const F32 u = load<F32>(&grid.u[start + i]), v = load<F32>(&grid.v[start + i]);
      const Taps x((at.x - 0.5f) + at.xu * u + at.xv * v, image.width),
          y((at.y - 0.5f) + at.yu * u + at.yv * v, image.height);
      store(across + i, x.weight * 65535 + 128);
      store(down + i, y.weight * 65535 + 128);
      if constexpr (sizeof(Offset) == 4) {
        store(offsets + i, y.first * static_cast<int32_t>(image.bytes_per_row) + x.first);
      } else {
        for (int lane = 0; lane < kLanes32; ++lane)
          offsets[i + lane] = y.first[lane] * image.bytes_per_row + x.first[lane];
      }
    }
    const uint8_t *upper = image.row(0), *lower = image.row(1);
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) {
      const uint32_t both = load<uint16_t>(upper + offsets[i]) | uint32_t{load<uint16_t>(lower + offsets[i])}
                                                                     << 16;
      store(pairs + 2 * i, both);
    }
    for (int i = 0; i < count; i += kLanes32) {
      const U16 corners = load<U16>(pairs + 2 * i);
      const I16 weights = load<I16>(down + i);
      const I32 left = multiply_pairs(I16(corners & 255), weights),
                right = multiply_pairs(I16(corners >> 8), weights);
      const I32 value = (multiply_pairs(I16(left | right << 16), load<I16>(across + i)) + 8192) >> 14;
      store(across + i, value);
    }
    for (int i = 0; i < count; i += kBytes) {
      const auto narrowed = permute<EverySecond<0>>(
          U8(permute<EverySecond<0>>(load<U16>(across + i), load<U16>(across + i + kLanes32))),
          U8(permute<EverySecond<0>>(load<U16>(across + i + 2 * kLanes32),
                                     load<U16>(across + i + 3 * kLanes32))));
      store(out + start + i, narrowed);
    }
  }
}

inline void sample_grid(GreyView image, Placement at, const SampleGrid& grid, uint8_t* out) {
  const bool near = std::abs(image.bytes_per_row) * image.height + image.width <= INT32_MAX;
  near ? sample_grid_with<int32_t>(image, at, grid, out) : sample_grid_with<ptrdiff_t>(image, at, grid, out);
}
