// One tile of a pyramid level: its pixels, its wrapping integrals and its windows' normalisers.
// The integrals start from the tile's own corner, not the level's. Rectangle sums are the same either way.

/// The columns from `pixels` on, split by their number modulo `Step` into vectors of type U16 or U32.
template <class V, int Step>
MIEN_INLINE void load_phases(const uint8_t* pixels, V (&phases)[Step]) {
  constexpr bool narrow = sizeof(LaneOf<V>) == 2;
  if constexpr (Step == 1) {
    phases[0] = narrow ? V(load_widened(pixels)) : V(load_bytes32(pixels));
  } else {
    const V pairs = narrow ? load<V>(pixels) : V(load_byte_pairs(pixels));
    phases[0] = pairs & 255;
    phases[1] = pairs >> 8;
  }
}

/// Replaces each column by the sum of those to its left.
template <class V, int Step>
MIEN_INLINE void sum_leftwards(V (&phases)[Step], V& carry) {
  if constexpr (Step == 1) {
    phases[0] = sums_before(phases[0], carry);
  } else {
    const V before = sums_before(phases[0] + phases[1], carry);
    phases[1] = before + phases[0];
    phases[0] = before;
  }
}

class Tile {
 public:
  explicit Tile(const Cascade& cascade)
      : cascade_(cascade),
        max_normaliser_(max_normaliser(cascade)),
        pixels_(area(2)),
        integrals_(area(2) * (1 + cascade.has_tilted)),
        moments_(4 * TileShape::columns(cascade.window, 2)) {}

  /// Prepares `windows` of a level: x and y are in pixels, width and height count windows.
  template <int Step>
  void fill(GreyView image, Size level, Rect windows) {
    const Size window = cascade_.window;
    layout_ = TileShape::layout(window, Step);
    size_ = {(windows.width - 1) * Step + window.width, (windows.height - 1) * Step + window.height};
    resizer_.resize(image, level, {windows.x, windows.y, size_.width, size_.height}, pixels_.data(),
                    layout_.per_row);
    integrate<Step>();
    if (cascade_.has_tilted) integrate_tilted<Step>();
  }

  const Layout& layout() const { return layout_; }
  const uint16_t* integrals() const { return integrals_.data(); }

  /// A window's place is the offset of its first corner in the integrals.
  Corner origin(int place) const { return {place % layout_.per_row * layout_.step, place / layout_.per_row}; }

  Window window(int place) const {
    const auto [x, y] = origin(place);
    return {cascade_, {pixel_row(y) + x, cascade_.window.width, cascade_.window.height, layout_.per_row}};
  }

  /// Moves the running sums to the windows whose top is pixel row `y`. Rows must come in order, from 0.
  template <int Step>
  void advance_moments(int y) {
    const int per_row = layout_.per_row, height = cascade_.inset().height;
    uint32_t *columns = moments_.data(), *rows = columns + 2 * per_row;
    U32 sum_carry = {}, square_carry = {};
    for (int x = 0, count = size_.width; x * Step < count; x += kLanes32) {
      U32 sums[Step] = {}, squares[Step] = {};
      const uint8_t* top = pixel_row(y + 1) + x * Step;
      if (y == 0) {
        for (int i = 0; i < height; ++i) slide<Step, false>(top + i * per_row, nullptr, sums, squares);
      } else {
        for (int phase = 0; phase < Step; ++phase) {
          sums[phase] = load<U32>(columns + phase * per_row / 2 + x);
          squares[phase] = load<U32>(columns + per_row + phase * per_row / 2 + x);
        }
        for (int i = -Step; i < 0; ++i)
          slide<Step, true>(top + (i + height) * per_row, top + i * per_row, sums, squares);
      }
      store_phases(columns + x, per_row, sums);
      store_phases(columns + per_row + x, per_row, squares);
      sum_leftwards(sums, sum_carry);
      sum_leftwards(squares, square_carry);
      store_phases(rows + x, per_row, sums);
      store_phases(rows + per_row + x, per_row, squares);
    }
  }

  /// Writes the normalisers of kLanes16 windows of the current row, and returns which have enough contrast.
  template <int Step>
  MIEN_INLINE uint32_t normalise(int first, float* normalisers) const {
    const Rect inset = cascade_.inset();
    const int per_row = layout_.per_row;
    const Layout layout{Step, 1, per_row, 0};
    const uint32_t* rows = moments_.data() + 2 * per_row + first;
    const uint32_t *left = rows + layout.offset({1, 0}, false),
                   *right = rows + layout.offset({1 + inset.width, 0}, false);
    const double area = inset.width * inset.height;
    using HalfU32 = uint32_t __attribute__((vector_size(kBytes / 2)));
    uint32_t lively = 0;
    for (int x = 0; x < kLanes16; x += kLanes32) {
      HalfF32 halves[2];
      for (int half = 0; half < 2; ++half) {
        const int at = x + half * kLanes32 / 2;
        const F64 sum = to_double(HalfI32(load<HalfU32>(right + at) - load<HalfU32>(left + at)));
        const HalfU32 wrapped = load<HalfU32>(right + per_row + at) - load<HalfU32>(left + per_row + at);
        const F64 squares = to_double(HalfI32(wrapped ^ 0x80000000)) + 0x1p31;
        halves[half] = __builtin_convertvector(1 / square_root(area * squares - sum * sum), HalfF32);
      }
      const F32 values = join(halves[0], halves[1]);
      store(normalisers + x, values);
      lively |= sign_bits(I32(values <= max_normaliser_)) << x;
    }
    return lively;
  }

 private:
  size_t area(int step) const { return TileShape::layout(cascade_.window, step).tilted_plane; }
  const uint8_t* pixel_row(int y) const { return pixels_.data() + y * layout_.per_row; }

  template <class V, int Step>
  static MIEN_INLINE void store_phases(LaneOf<V>* row, int per_row, const V (&phases)[Step]) {
    for (int phase = 0; phase < Step; ++phase) store(row + phase * per_row / 2, phases[phase]);
  }

  template <int Step, bool Removes>
  static MIEN_INLINE void slide(const uint8_t* entering, const uint8_t* leaving, U32 (&sums)[Step],
                                U32 (&squares)[Step]) {
    U32 added[Step], removed[Step] = {};
    load_phases(entering, added);
    if constexpr (Removes) load_phases(leaving, removed);
    for (int phase = 0; phase < Step; ++phase) {
      const U32 change = added[phase] - removed[phase], total = added[phase] + removed[phase];
      sums[phase] += change;
      squares[phase] += MIEN_X86 ? U32(multiply_pairs(I16(change), I16(total))) : change * total;
    }
  }

  template <int Step>
  void integrate() {
    const int per_row = layout_.per_row, width = size_.width;
    uint16_t* above = integrals_.data();
    std::fill_n(above, per_row, 0);
    for (int y = 0; y < size_.height; ++y, above += per_row) {
      const uint8_t* pixels = pixel_row(y);
      U16 carry = {};
      for (int x = 0; x * Step <= width; x += kLanes16) {
        U16 sums[Step];
        load_phases(pixels + x * Step, sums);
        sum_leftwards(sums, carry);
        for (int phase = 0; phase < Step; ++phase) sums[phase] += load<U16>(above + phase * per_row / 2 + x);
        store_phases(above + per_row + x, per_row, sums);
      }
    }
  }

  /// T(x, y) = T(x - 1, y - 1) + T(x + 1, y - 1) - T(x, y - 2) + p(x - 1, y - 1) + p(x - 1, y - 2). A
  /// rectangle's sum only relies on this inside the rectangle, so the first two rows and the outer columns
  /// may hold anything.
  template <int Step>
  void integrate_tilted() {
    const int per_row = layout_.per_row, width = size_.width;
    uint16_t* row = integrals_.data() + layout_.tilted_plane;
    std::fill_n(row, 2 * per_row, 0);
    row += 2 * per_row;
    for (int y = 2; y <= size_.height; ++y, row += per_row) {
      const uint8_t* pixels = pixel_row(y - 1) - 1;
      for (int x = 0; x * Step <= width; x += kLanes16) {
        U16 sums[Step], far[Step];
        load_phases(pixels + x * Step, sums);
        load_phases(pixels - per_row + x * Step, far);
        for (int phase = 0; phase < Step; ++phase) {
          const uint16_t* beside = row - per_row + (Step - 1 - phase) * per_row / 2 + x;
          sums[phase] += far[phase] + load<U16>(beside + phase - 1) + load<U16>(beside + phase + 2 - Step) -
                         load<U16>(row - 2 * per_row + phase * per_row / 2 + x);
        }
        store_phases(row + x, per_row, sums);
      }
    }
  }

  const Cascade& cascade_;
  const float max_normaliser_;
  Layout layout_{};
  Size size_;
  Resizer resizer_;
  Buffer<uint8_t> pixels_;
  Buffer<uint16_t> integrals_;
  Buffer<uint32_t> moments_;  ///< Four rows: column sums, their squares, and the leftward sums of both.
};
