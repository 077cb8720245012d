/// Computes the planes of pixels that the caller has put in `phase`, and of the chroma samples that it has
/// put in the planes from kChroma.
class Planes {
 public:
  Planes() {}

  void reshape(CellGrid grid) {
    grid_ = grid;
    pitch_ = grid.pitch;
    const size_t size = size_t{kPlanes + kScratch + 2} * pitch_;
    if (bytes_.size() < size) bytes_ = Buffer<uint8_t>(size);
    std::memset(plane(kZeroPlane), 0, pitch_);
  }

  /// Holds the pixels in column x and row y of their cells.
  uint8_t* phase(int x, int y) const { return plane(kPlanes + 2 * y + x); }
  uint8_t* plane(int index) const { return bytes_.data() + static_cast<size_t>(index + 1) * pitch_; }

  void compute(PlaneSet wanted) const {
    find_gradients();
    sum_across(plane(kMagnitude), phase(0, 0), phase(1, 0));
    sum_across(plane(kBrightness), phase(0, 1), phase(1, 1));
    if (wanted & kChromaPlanes) normalise_chroma();
    normalise();
    for (int index = kChannels; index < kZeroPlane; ++index) {
      // A plane of 4x4 means is made from that of 2x2 means, which is then needed too.
      const bool feeds_a_wanted_plane = index + kChannels < kZeroPlane && (wanted >> (index + kChannels) & 1);
      if ((wanted >> index & 1) || feeds_a_wanted_plane) pool(index);
    }
  }

 private:
  static constexpr int kScratch = 4;
  /// The surroundings are 5x5 cells. A gradient of half a grey level counts as noise.
  static constexpr int kNoise = 50, kGain = 256 * 64 * 25;

  /// Splits each gradient between the two nearest of eight directions, and adds up a cell's four pixels.
  void find_gradients() const {
    const int dx = grid_.across, dy = grid_.down, pitch = pitch_;
    const uint8_t *p00 = phase(0, 0), *p10 = phase(1, 0), *p01 = phase(0, 1), *p11 = phase(1, 1);
    uint8_t* out = plane(0);
    for (int i = dy, end = grid_.bytes() - dy; i < end; i += kBytes) {
      const U8 a = load<U8>(p00 + i), b = load<U8>(p10 + i), c = load<U8>(p01 + i), d = load<U8>(p11 + i);
      U8 sums[8] = {};
      add_gradient(sums, load<U8>(p10 + i - dx), b, load<U8>(p01 + i - dy), c);
      add_gradient(sums, a, load<U8>(p00 + i + dx), load<U8>(p11 + i - dy), d);
      add_gradient(sums, load<U8>(p11 + i - dx), d, a, load<U8>(p00 + i + dy));
      add_gradient(sums, c, load<U8>(p01 + i + dx), b, load<U8>(p10 + i + dy));
      U8 magnitude = {};
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) {
        store(out + k * pitch + i, sums[k]);
        magnitude = add_saturated(magnitude, sums[k]);
      }
      store(out + kMagnitude * pitch + i, magnitude);
      store(out + kBrightness * pitch + i, average(average(a, b), average(c, d)));
    }
  }

  static MIEN_INLINE U8 least(U8 a, U8 b) { return a < b ? a : b; }

  static MIEN_INLINE void add_gradient(U8 (&sums)[8], U8 left, U8 right, U8 above, U8 below) {
    const U8 east = subtract_saturated(right, left), west = subtract_saturated(left, right),
             south = subtract_saturated(below, above), north = subtract_saturated(above, below);
    const U8 along_x = east | west, along_y = south | north;
    const U8 parts[8] = {subtract_saturated(east, along_y),  least(east, south),
                         subtract_saturated(south, along_x), least(south, west),
                         subtract_saturated(west, along_y),  least(west, north),
                         subtract_saturated(north, along_x), least(north, east)};
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) sums[k] = add_saturated(sums[k], parts[k]);
  }

  /// Sums of five cells take 16 bits, so those of even and odd bytes are kept apart.
  void sum_across(const uint8_t* source, uint8_t* even, uint8_t* odd) const {
    const int dx = grid_.across;
    for (int i = grid_.down, end = grid_.bytes() - grid_.down; i < end; i += kBytes) {
      U16 both = {}, high = {};
#pragma GCC unroll 5
      for (int k = -2; k <= 2; ++k) {
        const U16 cells = load<U16>(source + i + k * dx);
        both += cells, high += cells >> 8;
      }
      store(even + i, both - (high << 8));
      store(odd + i, high);
    }
  }

  static MIEN_INLINE U16 sum_down(const uint8_t* sums, int dy) {
    return load<U16>(sums - 2 * dy) + load<U16>(sums - dy) + load<U16>(sums) + load<U16>(sums + dy) +
           load<U16>(sums + 2 * dy);
  }

  /// For half of the cells: the factor that evens out contrast, and the two channels that need wide numbers.
  struct ContrastTerms {
    MIEN_INLINE ContrastTerms(U16 magnitudes, U16 brightnesses, U16 own) {
      const U32 pairs = U32(magnitudes);
      const F32 low = __builtin_convertvector(I32(pairs & 0xFFFF) + kNoise, F32),
                high = __builtin_convertvector(I32(pairs >> 16) + kNoise, F32);
      gain = U16(__builtin_convertvector(float{kGain} / low, I32) |
                 __builtin_convertvector(float{kGain} / high, I32) << 16);
      // A float's exponent and first four bits of mantissa approximate 16 times its binary logarithm. The
      // offset makes that 0 for a sum of 48.
      contrast = (U16(U32(low) >> 19 | U32(high) >> 19 << 16) - 2120) & 127;
      const I16 excess = I16(own * 25 - brightnesses), sign = excess >> 15;
      const I16 size = I16(multiply_high((U16(excess ^ sign) - U16(sign)) * 10, gain));
      detail = U16(((size < 63 ? size : splat<I16>(63)) ^ sign) - sign + 64);
    }

    U16 gain, contrast, detail;
  };

  static MIEN_INLINE U8 scaled(U8 cells, U16 even_gain, U16 odd_gain) {
    const I16 even = I16(multiply_high(U16(cells) << 8, even_gain)),
              odd = I16(multiply_high(U16(cells) & 0xFF00, odd_gain));
    const I16 most = splat<I16>(127);
    return U8((even < most ? even : most) | (odd < most ? odd : most) << 8);
  }

  void normalise() const {
    const int dy = grid_.down, pitch = pitch_;
    const uint8_t* sums[4] = {phase(0, 0), phase(1, 0), phase(0, 1), phase(1, 1)};
    uint8_t* cells = plane(0) + kBorderCells * dy;
    for (int i = kBorderCells * dy, end = grid_.bytes() - i; i < end; i += kBytes, cells += kBytes) {
      const U16 brightness = load<U16>(cells + kBrightness * pitch);
      const ContrastTerms even(sum_down(sums[0] + i, dy), sum_down(sums[2] + i, dy), brightness & 255),
          odd(sum_down(sums[1] + i, dy), sum_down(sums[3] + i, dy), brightness >> 8);
      // A diagonal part is longer than its projection on an axis.
      const U16 gains[2][2] = {{even.gain, odd.gain},
                               {even.gain + (even.gain >> 1), odd.gain + (odd.gain >> 1)}};
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        const U8 forth = scaled(load<U8>(cells + k * pitch), gains[k % 2][0], gains[k % 2][1]),
                 back = scaled(load<U8>(cells + (k + 4) * pitch), gains[k % 2][0], gains[k % 2][1]);
        store(cells + k * pitch, forth);
        store(cells + (k + 4) * pitch, back);
        store(cells + (kOrientations + k) * pitch, average(forth, back));
      }
      store(cells + kMagnitude * pitch,
            scaled(load<U8>(cells + kMagnitude * pitch), even.gain >> 1, odd.gain >> 1));
      store(cells + kDetail * pitch, even.detail | odd.detail << 8);
      store(cells + kBrightness * pitch, brightness >> 1 & 0x7F7F);
      store(cells + kContrast * pitch, even.contrast | odd.contrast << 8);
    }
  }

  /// In 64ths. The floor on the brightness keeps the noise of dark places from looking like colour.
  static MIEN_INLINE I16 chroma_gain(U16 brightness) {
    constexpr int kFloor = 24;
    constexpr float kChromaGain = 9000;
    const U32 pairs = U32(brightness + kFloor);
    const F32 low = __builtin_convertvector(I32(pairs & 0xFFFF), F32),
              high = __builtin_convertvector(I32(pairs >> 16), F32);
    return I16(__builtin_convertvector(kChromaGain / low, I32) |
               __builtin_convertvector(kChromaGain / high, I32) << 16);
  }

  static MIEN_INLINE I16 within(I16 value, int16_t low, int16_t high) {
    value = value > low ? value : splat<I16>(low);
    return value < high ? value : splat<I16>(high);
  }

  /// Chroma is first limited, so that its product with the gain fits 16 bits.
  static MIEN_INLINE I16 relative_chroma(U16 chroma, I16 gain) {
    return within((within(I16(chroma) - 128, -80, 80) * gain >> 6) + 64, 0, 127);
  }

  void normalise_chroma() const {
    for (int i = kBorderCells * grid_.down, end = grid_.bytes() - i; i < end; i += kBytes) {
      const U16 brightness = load<U16>(plane(kBrightness) + i);
      const I16 even_gain = chroma_gain(brightness & 255), odd_gain = chroma_gain(brightness >> 8);
      for (uint8_t* cells : {plane(kChroma) + i, plane(kChroma + 1) + i}) {
        const U16 chroma = load<U16>(cells);
        store(cells, relative_chroma(chroma & 255, even_gain) | relative_chroma(chroma >> 8, odd_gain) << 8);
      }
    }
  }

  void pool(int index) const {
    const int reach = cells_across(index) / 2, dx = reach * grid_.across, dy = reach * grid_.down;
    const uint8_t* finer = plane(index - kChannels);
    uint8_t* out = plane(index);
    for (int i = kBorderCells * grid_.down, end = grid_.bytes() - i - dy; i < end; i += kBytes) {
      store(out + i, average(average(load<U8>(finer + i), load<U8>(finer + i + dx)),
                             average(load<U8>(finer + i + dy), load<U8>(finer + i + dx + dy))));
    }
  }

  CellGrid grid_{};
  int pitch_ = 0;
  Buffer<uint8_t> bytes_;
};
