/// Four pixels a block, one to a 32-bit lane; block b holds pixels 16 b to 16 b + 3, the order of pack_bytes.
template <int BytesPerPixel>
MIEN_INLINE U16 load_colour_pixels(const uint8_t* first) {
  constexpr int32_t n = BytesPerPixel;
  if constexpr (n == 3 && !kHasByteShuffle) {
    constexpr int32_t offsets[] = {0, 3, 6, 9};
    return U16(gather<U32>(first, offsets));
  } else {
    constexpr int32_t offsets[] = {0, 16 * n, 32 * n, 48 * n};
    constexpr uint8_t spread[] = {0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0};
    const U8 pixels = load_blocks(offsets, 1, first);
    return U16(n == 3 ? shuffle_bytes(pixels, splat_block(spread)) : pixels);
  }
}

/// Returns how many pixels it converted. The rest are too near the row's end for a whole load.
template <int BytesPerPixel>
inline int convert_packed_pixels(const uint8_t* source, int width, GreyWeights weights, uint8_t* grey) {
  const I16 outer = I16(splat<I32>((weights.red & 0xFFFF) + weights.blue * 0x10000)),
            middle = I16(splat<I32>(weights.green & 0xFFFF));
  const int last = width - 2 - kBytes;
  if (last < 0) return 0;
  for (int next = 0; next < width - 2; next += kBytes) {
    const int x = std::min(next, last);
    I32 sums[4];
    for (int quarter = 0; quarter < 4; ++quarter) {
      const U16 pixels = load_colour_pixels<BytesPerPixel>(source + (x + 4 * quarter) * BytesPerPixel);
      const I32 sum = multiply_pairs(I16(pixels & 255), outer) + multiply_pairs(I16(pixels >> 8), middle);
      sums[quarter] = (sum + weights.rounding) >> 15;
    }
    store(grey + x, pack_bytes(sums[0], sums[1], sums[2], sums[3]));
  }
  return width - 2;
}

inline void convert_row_to_grey(const ImageView& image, int y, GreyWeights weights, uint8_t* grey) {
  const ptrdiff_t per_channel = image.bytes_per_channel, per_pixel = image.bytes_per_pixel;
  const uint8_t* row = image.at(0, y);
  const int width = image.width;
  int x = 0;
  if (std::abs(per_channel) <= 1 && (per_pixel == 3 || per_pixel == 4)) {
    // One channel of packed pixels is picked out by giving it all the weight.
    GreyWeights in_memory_order = per_channel ? weights : GreyWeights(32767, 0, 0, 16384);
    if (per_channel < 0) std::swap(in_memory_order.red, in_memory_order.blue);
    const auto convert = per_pixel == 3 ? convert_packed_pixels<3> : convert_packed_pixels<4>;
    x = convert(per_channel < 0 ? row - 2 : row, width, in_memory_order, grey);
  }
  if (per_channel == 0) {
    for (; x < width; ++x) grey[x] = row[x * per_pixel];
  }
  for (; x < width; ++x) grey[x] = weights(row + x * per_pixel, per_channel);
}
