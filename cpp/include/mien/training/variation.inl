/// Stores the lanes as bytes, limited to their range.
MIEN_INLINE void store_levels(uint8_t* out, I16 levels) {
  levels = levels < 0 ? I16{} : levels;
  levels = levels > 255 ? splat<I16>(255) : levels;
  store(out, __builtin_convertvector(levels, HalfU8));
}

/// Factors are in 64ths, and small enough for every product to fit 16 bits.
inline void relight(const PatchGeometry& geometry, const Variation& variation, uint8_t* patch) {
  const auto fixed = [](float factor, float most) {
    return static_cast<int16_t>(64 * std::clamp(factor, -most, most));
  };
  const int16_t gain = fixed(variation.gain, 1.5f), curve = fixed(variation.curve, 1);
  const int16_t noise = fixed(variation.noise / kNoiseDeviation, 1), offset = fixed(variation.offset / 64, 4);
  const int8_t* grain = &noise_table()[static_cast<unsigned>(variation.seed) % kNoiseSeeds];
  const auto [width, height] = geometry.luma_size();
  for (int i = 0; i < width * height; i += kLanes16) {
    const U16 level = load_widened(patch + i);
    const I16 bent = I16(level) + (I16(level * (255 - level) >> 8) * curve >> 6);
    const I16 speck = I16(load_widened(reinterpret_cast<const uint8_t*>(grain + i)) << 8) >> 8;
    store_levels(patch + i, (bent * gain >> 6) + offset + ((speck * noise + 32) >> 6));
  }
  const int16_t saturation = fixed(variation.saturation * variation.gain, 3);
  for (int k = 0; k < 2 && geometry.colour; ++k) {
    const int16_t tint = fixed(variation.tint[k] / 64, 1);
    const int columns = geometry.chroma_size().width;
    uint8_t* chroma = patch + geometry.chroma_offset(k);
    // The tint follows the luma, which is first laid out as the chroma is.
    uint8_t luma[kMaxWarpSide * kMaxWarpSide / 4 + 2 * kBytes];
    const int size = geometry.chroma_offset(1) - geometry.chroma_offset(0);
    std::memset(luma, 0, size);
    for (int y = 0; y < geometry.rows(); ++y) {
      for (int x = 0; x < geometry.columns(); x += kLanes16)
        store_levels(luma + y * columns + x, I16(load<U16>(patch + 2 * y * width + 2 * x) & 255));
    }
    for (int i = 0; i < size; i += kLanes16) {
      const I16 own = ((I16(load_widened(chroma + i)) - kNoChroma) * saturation + 32) >> 6;
      store_levels(chroma + i, kNoChroma + own + ((I16(load_widened(luma + i)) * tint + 64) >> 7));
    }
  }
}
