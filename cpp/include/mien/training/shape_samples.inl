inline void read_pool_block(const ShapeModel& model, Span<const ShapeSample> samples, size_t first,
                            const float* shapes, const Pool& pool, uint8_t* pixels, Turn* turns) {
  const size_t size = pool.anchors.size(), per_row = round_up(samples.size(), kSampleBlock);
  Sampler sampler(model.sampling);
  // Whole rows of the output are too far apart for the cache, so a block is transposed here first.
  const auto block = Buffer<uint8_t>::zeroed(size * kSampleBlock);
  for (size_t i = first; i < std::min(first + kSampleBlock, samples.size()); ++i) {
    const float* shape = shapes + i * model.mean.size();
    turns[i] = model.mean_fitter.turn_to(shape);
    const uint8_t* own = sampler.read(samples[i].image, samples[i].square, shape, turns[i], pool);
    uint8_t* column = &block[i - first];
    for (size_t pixel = 0; pixel < size; ++pixel) column[pixel * kSampleBlock] = own[pixel];
  }
  for (size_t pixel = 0; pixel < size; ++pixel) {
    std::memcpy(pixels + pixel * per_row + first, &block[pixel * kSampleBlock], kSampleBlock);
  }
}

inline void advance_block(const ShapeModel& model, Span<const ShapeSample> samples, size_t first,
                          float* shapes) {
  Fitter fitter(model);
  for (size_t i = first; i < std::min(first + kSampleBlock, samples.size()); ++i) {
    float* shape = shapes + i * model.mean.size();
    std::copy_n(fitter.fit(samples[i].image, samples[i].square, shape), model.mean.size(), shape);
  }
}
