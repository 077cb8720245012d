MIEN_INLINE U16 sum_quads(const uint8_t* upper, const uint8_t* lower) {
  const U16 a = load<U16>(upper), b = load<U16>(lower);
  return (a & 255) + (a >> 8) + (b & 255) + (b >> 8);
}

/// Writes the mean of each 2x2 pixels. An odd last row or column is dropped.
inline void halve(GreyView source, uint8_t* out) {
  const int width = source.width / 2;
  for (int y = 0; y < source.height / 2; ++y, out += width) {
    const uint8_t *upper = source.row(2 * y), *lower = source.row(2 * y + 1);
    if (width < kBytes) {
      for (int x = 0; x < width; ++x)
        out[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) / 4;
      continue;
    }
    for (int next = 0; next < width; next += kBytes) {
      const int x = std::min(next, width - kBytes);
      const U16 left = (sum_quads(upper + 2 * x, lower + 2 * x) + 2) >> 2,
                right = (sum_quads(upper + 2 * x + kBytes, lower + 2 * x + kBytes) + 2) >> 2;
      store(out + x, permute<EverySecond<0>>(U8(left), U8(right)));
    }
  }
}
