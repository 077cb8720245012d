struct SwapPairs {
  static constexpr int source(int lane, int) { return lane ^ 1; }
};

/// A vector in which x and y alternate.
template <class V>
MIEN_INLINE V alternate(LaneOf<V> x, LaneOf<V> y) {
  return zip<0>(splat<V>(x), splat<V>(y));
}

MIEN_INLINE F32 rotate(Turn turn, F32 points) {
  return turn.a * points + alternate<F32>(-turn.b, turn.b) * permute<SwapPairs>(points, points);
}

/// Reads a pool's pixels, each from the nearest pixel of the image.
class Sampler {
 public:
  explicit Sampler(Sampling sampling) : sampling_(sampling) {}

  /// The result lasts until the next call. The pool's offsets must be followed by a vector of readable
  /// memory.
  const uint8_t* read(const ImageView& image, const UnitSquare& square, const float* shape, Turn turn,
                      const Pool& pool) {
    const size_t count = pool.anchors.size();
    anchored_.grow(count);
    places_.grow(2 * round_up<size_t>(count, kLanes32));
    pixels_.grow(round_up<size_t>(count, kPageBytes));
    uint64_t* anchored = anchored_.data();
    const int32_t* anchors = pool.anchors.data();
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) anchored[i] = load<uint64_t>(shape + 2 * ptrdiff_t{anchors[i]});
    const bool inside =
        sampling_.precise ? locate<F64>(image, square, turn, pool) : locate<F32>(image, square, turn, pool);
    const bool offsets_fit =
        std::abs(image.bytes_per_row) * image.height + std::abs(image.bytes_per_pixel) * image.width <=
        INT32_MAX;
    if (!inside || !offsets_fit) {
      fetch_with_care(image, count);
    } else if (image.bytes_per_channel) {
      fetch<true>(image, count);
    } else {
      fetch<false>(image, count);
    }
    if (sampling_.equalises) equalise(count);
    return pixels_.data();
  }

 private:
  /// Rounds each position to a pixel, and returns whether all are on the image. Without clamping, a
  /// coordinate off the image stops one pixel outside it.
  template <class Real>
  bool locate(const ImageView& image, const UnitSquare& square, Turn turn, const Pool& pool) {
    // Positions count from -1 here, so that truncating them rounds down.
    const Real origin = alternate<Real>(square.x + 1.5, square.y + 1.5),
               extent = alternate<Real>(square.width, square.height);
    const Real low = splat<Real>(sampling_.clamps),
               high = alternate<Real>(image.width, image.height) + (1 - low);
    const float *anchored = reinterpret_cast<const float*>(anchored_.data()), *offsets = pool.offsets.data();
    int32_t* places = places_.data();
    U32 highest = {};
    for (size_t i = 0, count = pool.offsets.size(); i < count; i += kLanes32) {
      const U32 place = truncate(rotate(turn, load<F32>(offsets + i)) + load<F32>(anchored + i), origin,
                                 extent, low, high) -
                        1;
      highest = place > highest ? place : highest;
      store(places + i, place);
    }
    return !sign_bits(I32(highest >= alternate<U32>(image.width, image.height)));
  }

  static MIEN_INLINE U32 truncate(F32 unit, F32 origin, F32 extent, F32 low, F32 high) {
    return U32(__builtin_convertvector(clamp(origin + unit * extent, low, high), I32));
  }

  static MIEN_INLINE U32 truncate(F32 unit, F64 origin, F64 extent, F64 low, F64 high) {
    HalfF32 halves[2] = {half_of<0>(unit), half_of<1>(unit)};
#pragma GCC unroll 2
    for (HalfF32& half : halves)
      half = HalfF32(__builtin_convertvector(clamp(origin + to_double(half) * extent, low, high), HalfI32));
    return U32(join(halves[0], halves[1]));
  }

  /// For pixels that are all on the image, at offsets that fit 32 bits.
  template <bool Colour>
  void fetch(const ImageView image, size_t count) const {
    int32_t* places = places_.data();
    const U32 steps = alternate<U32>(image.bytes_per_pixel, image.bytes_per_row);
    for (size_t i = 0; i < count; i += kLanes32) {
      const U32 first = load<U32>(places + 2 * i) * steps,
                second = load<U32>(places + 2 * i + kLanes32) * steps;
      store(places + i, permute<EverySecond<0>>(first, second) + permute<EverySecond<1>>(first, second));
    }
    const GreyWeights grey(sampling_.grey);
    uint8_t* pixels = pixels_.data();
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i)
      pixels[i] = Colour ? grey(image.pixels + places[i], image.bytes_per_channel) : image.pixels[places[i]];
  }

  /// For any pixels. Those off the image read as 0.
  void fetch_with_care(const ImageView image, size_t count) const {
    const GreyWeights grey(sampling_.grey);
    const int32_t* places = places_.data();
    uint8_t* pixels = pixels_.data();
    for (size_t i = 0; i < count; ++i) {
      const uint32_t x = places[2 * i], y = places[2 * i + 1];
      const bool inside = (x < uint32_t(image.width)) & (y < uint32_t(image.height));
      const uint8_t* pixel = image.pixels + (y * image.bytes_per_row + x * image.bytes_per_pixel) * inside;
      pixels[i] = (image.bytes_per_channel ? grey(pixel, image.bytes_per_channel) : *pixel) * inside;
    }
  }

  /// Gives the pixels a mean of 128 and a standard deviation near 48, in integers.
  void equalise(size_t count) const {
    uint8_t* pixels = pixels_.data();
    std::fill_n(pixels + count, kLanes16, 0);
    I32 sums = {}, squares = {};
    for (size_t i = 0; i < count; i += kLanes16) {
      const I16 values = I16(load_widened(pixels + i));
      sums += multiply_pairs(values, splat<I16>(1));
      squares += multiply_pairs(values, values);
    }
    int32_t sum = 0, square = 0;
    for (int lane = 0; lane < kLanes32; ++lane) sum += sums[lane], square += squares[lane];
    const float mean = static_cast<float>(sum) / count,
                variance = static_cast<float>(square) / count - mean * mean;
    // The floor on the variance keeps noise from being blown up, and the products inside 16 bits.
    constexpr int kDeviation = 48, kLeastVariance = 40, kGainBits = 4;
    const int16_t gain = static_cast<int16_t>((kDeviation << kGainBits) /
                                              std::sqrt(std::max(variance, 0.0f) + kLeastVariance)),
                  centre = static_cast<int16_t>(mean);
    for (size_t i = 0; i < count; i += kLanes16) {
      I16 values = (((I16(load_widened(pixels + i)) - centre) * gain) >> kGainBits) + 128;
      values = values < 0 ? I16{} : values;
      values = values > 255 ? splat<I16>(255) : values;
      store(pixels + i, __builtin_convertvector(values, HalfU8));
    }
  }

  const Sampling sampling_;
  Buffer<uint64_t> anchored_;  ///< Each pixel's anchor point, as two floats.
  Buffer<int32_t> places_;
  Buffer<uint8_t> pixels_;
};
