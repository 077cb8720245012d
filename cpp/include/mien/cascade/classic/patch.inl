/// The integrals of kLanes16 scattered windows, transposed so that each corner is one vector again.
class Patch {
 public:
  static constexpr int kScale = kBytes / PatchShape::kUnitsPerVector;

  explicit Patch(const Cascade& cascade)
      : window_(cascade.window),
        planes_(1 + cascade.has_tilted),
        lanes_((vectors() + kOvershoot) * kLanes16) {}

  Corners<kScale> corners() const { return {reinterpret_cast<const char*>(lanes_.data())}; }
  int vectors() const { return PatchShape::corners(window_) * planes_; }

  /// `offsets` are the windows' places in the tile, in bytes.
  void fill(const Tile& tile, const int32_t* offsets) {
    const Layout layout = tile.layout();
    const int columns = window_.width + 1, step = layout.step;
    int32_t sources[kLanes16];  // A local copy, which the stores below cannot alias.
    std::copy_n(offsets, kLanes16, sources);
    uint16_t* out = lanes_.data();
    for (int plane = 0; plane < planes_; ++plane) {
      const uint16_t* row = tile.integrals() + plane * layout.tilted_plane;
      for (int y = window_.height; y >= 0; --y, row += layout.per_row, out += columns * kLanes16) {
        for (int phase = 0; phase < step; ++phase) {
          const uint16_t* in = row + phase * layout.per_row / 2;
          for (int x = phase; x < columns; x += 8 * step, in += 8) {
            if (x + 4 * step < columns) {
              transpose<2>(in, sources, out + x * kLanes16, step * kLanes16);
            } else {
              transpose<1>(in, sources, out + x * kLanes16, step * kLanes16);
            }
          }
        }
      }
    }
  }

 private:
  /// A row's last transpose spills into the next row, which is written after it.
  static constexpr int kOvershoot = 8;

  /// Writes four columns per half.
  template <int HalfCount>
  static MIEN_INLINE void transpose(const uint16_t* in, const int32_t* sources, uint16_t* out, int stride) {
    U16 windows[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i)
      windows[i] = U16(load_blocks(sources + i, 8, reinterpret_cast<const char*>(in)));
    transpose_half<0>(windows, out, stride);
    if constexpr (HalfCount == 2) transpose_half<1>(windows, out + 4 * stride, stride);
  }

  template <int Half>
  static MIEN_INLINE void transpose_half(const U16 (&w)[8], uint16_t* out, int stride) {
    const U32 a = U32(zip<Half>(w[0], w[1])), b = U32(zip<Half>(w[2], w[3]));
    const U32 c = U32(zip<Half>(w[4], w[5])), d = U32(zip<Half>(w[6], w[7]));
    const U64 e = U64(zip<0>(a, b)), f = U64(zip<0>(c, d)), g = U64(zip<1>(a, b)), h = U64(zip<1>(c, d));
    store(out, zip<0>(e, f));
    store(out + stride, zip<1>(e, f));
    store(out + 2 * stride, zip<0>(g, h));
    store(out + 3 * stride, zip<1>(g, h));
  }

  const Size window_;
  const int planes_;
  Buffer<uint16_t> lanes_;
};
