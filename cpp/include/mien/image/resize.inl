/// Computes any part of a resized image. Nothing is rounded between the two passes, so the vertical one can
/// go first, on whole vectors of the source, and the costlier horizontal one runs once per output row.
class Resizer {
 public:
  Resizer() {}  // Written out because GCC compiles an implicit one for the wrong target.

  /// Writes `part` of `source` resized to `size`. Up to a vector past the end of each row is overwritten.
  void resize(GreyView source, Size size, Rect part, uint8_t* out, ptrdiff_t bytes_per_row) {
    if (size.width == source.width && size.height == source.height) {
      for (int y = 0; y < part.height; ++y) {
        std::memcpy(out + y * bytes_per_row, source.row(part.y + y) + part.x, part.width);
      }
      return;
    }
    plan_columns(ResizeAxis(source.width, size.width), source.width, part);
    const ResizeAxis rows(source.height, size.height);
    // Blending one row ahead lets the stores retire before the unaligned loads that follow them.
    uint16_t* blended[2] = {blended_.data(), blended_.data() + blended_.size() / 2};
    blend_rows(source, rows[part.y], blended[0]);
    for (int y = 0; y < part.height; ++y, out += bytes_per_row) {
      if (y + 1 < part.height) blend_rows(source, rows[part.y + y + 1], blended[~y & 1]);
      if constexpr (kHasByteShuffle) {
        if (shuffles_) {
          blend_columns<true>(blended[y & 1], part.width, out);
          continue;
        }
      }
      blend_columns<false>(blended[y & 1], part.width, out);
    }
  }

 private:
  /// Tables are in the order that pack_bytes undoes.
  static int slot_of(int x) {
    const int within = x % kBytes;
    return x - within + within / 4 % 4 * kLanes32 + within / 16 * 4 + within % 4;
  }

  void plan_columns(const ResizeAxis& columns, int source_width, Rect part) {
    const int padded = round_up(part.width, kBytes);
    first_column_ = columns[part.x].first;
    column_count_ = std::min(columns[part.x + part.width - 1].first + 2, source_width) - first_column_;
    blended_.grow(2 * round_up(column_count_ + kLanes16, kLanes16));
    for (auto* table : {&offsets_, &weights_, &picks_}) table->resize(padded);
    shuffles_ = true;
    for (int x = 0, block_start = 0; x < padded; ++x) {
      const ResizeAxis::Tap tap = columns[part.x + std::min(x, part.width - 1)];
      const int slot = slot_of(x), offset = 2 * (tap.first - first_column_);
      if (x % 4 == 0) block_start = offset;
      shuffles_ &= offset - block_start <= 12;
      offsets_[slot] = offset;
      weights_[slot] = (256 - tap.weight) | tap.weight << 16;
      picks_[slot] = ((offset - block_start) & 15) * 0x01010101 + 0x03020100;
    }
  }

  /// Subtracts 32768, because the multiplication in blend_columns is signed.
  void blend_rows(GreyView source, ResizeAxis::Tap tap, uint16_t* blended) const {
    const uint8_t* upper = source.row(tap.first) + first_column_;
    const uint8_t* lower = tap.weight ? upper + source.bytes_per_row : upper;
    const uint16_t lower_weight = tap.weight, upper_weight = 256 - tap.weight;
    const int count = column_count_;
    if (count < kLanes16) {
      for (int x = 0; x < count; ++x)
        blended[x] = (upper[x] * upper_weight + lower[x] * lower_weight) ^ 0x8000;
      return;
    }
    const U16 upper_weights = splat<U16>(upper_weight), lower_weights = splat<U16>(lower_weight);
    for (int next = 0; next < count; next += kLanes16) {
      const int x = std::min(next, count - kLanes16);
      store(blended + x,
            (load_widened(upper + x) * upper_weights + load_widened(lower + x) * lower_weights) ^ 0x8000);
    }
  }

  template <bool Shuffles>
  void blend_columns(const uint16_t* blended, int width, uint8_t* out) const {
    const int32_t *offsets = offsets_.data(), *weights = weights_.data(), *picks = picks_.data();
    for (int x = 0; x < width; x += kBytes) {
      I32 sums[4];
      for (int quarter = 0; quarter < 4; ++quarter) {
        const int slot = x + quarter * kLanes32;
        I16 pairs;
        if constexpr (Shuffles) {
          pairs = I16(shuffle_bytes(load_blocks(offsets + slot, 4, reinterpret_cast<const char*>(blended)),
                                    load<U8>(picks + slot)));
        } else {
          pairs = I16(gather<U32>(blended, offsets + slot));
        }
        sums[quarter] = (multiply_pairs(pairs, load<I16>(weights + slot)) + 32768 * 257) >> 16;
      }
      store(out + x, pack_bytes(sums[0], sums[1], sums[2], sums[3]));
    }
  }

  Buffer<uint16_t> blended_;
  std::vector<int32_t> offsets_, weights_, picks_;
  int first_column_ = 0, column_count_ = 0;
  bool shuffles_ = false;  ///< Whether every four outputs read from one block.
};

inline void resize_part(GreyView source, Size size, Rect part, uint8_t* out) {
  Resizer().resize(source, size, part, out, part.width);
}
