/// A task is a cache line of each fern's row.
inline void reach_in_batches(const PatchGeometry& geometry, PlaneSet planes,
                             const std::vector<PlacedTest>& tests, size_t count, const PatchSource& source,
                             TaskQueue& queue, uint8_t* reached, size_t bytes_per_fern) {
  PatchBatch<kWideBatch> batch(geometry);
  for (size_t task; queue.take(task);) {
    const size_t start = task * kMaxVectorBytes, end = std::min(count, start + kMaxVectorBytes);
    for (size_t first = start; first < end; first += kWideBatch) {
      batch.fill(source, first, static_cast<int>(std::min<size_t>(kWideBatch, end - first)), planes);
      batch.walk(tests.data(), tests.size() / kFernDepth, reached + first, bytes_per_fern);
    }
  }
}

/// A few ferns go through all samples together, while their leaves are in the first-level cache.
inline constexpr size_t kFernsPerGroup = 8;

inline void add_float_codes(ReachedLeaves reached, size_t first, const float* leaves, size_t width,
                            float* sums) {
  for (size_t group = first; group < std::min(first + kFernsPerTask, reached.ferns);
       group += kFernsPerGroup) {
    for (size_t sample = 0; sample < reached.count; ++sample) {
      const float* codes[kFernsPerGroup];
#pragma GCC unroll 8
      for (size_t i = 0; i < kFernsPerGroup; ++i)
        codes[i] = leaves + ((group + i) * kFernLeaves + reached.of(group + i, sample)) * width;
      for (size_t at = 0; at < width; at += kLanes32) {
        F32 sum = load<F32>(sums + sample * width + at);
#pragma GCC unroll 8
        for (const float* code : codes) sum += load<F32>(code + at);
        store(sums + sample * width + at, sum);
      }
    }
  }
}

inline void move_float_codes(ReachedLeaves reached, size_t first, const float* gradients, size_t width,
                             DescentStep step, float* leaves, float* velocities) {
  const size_t size = kFernsPerGroup * kFernLeaves * width;
  alignas(kBytes) float totals[kFernsPerGroup * kFernLeaves * kMaxCodeBytes];
  for (size_t group = first; group < std::min(first + kFernsPerTask, reached.ferns);
       group += kFernsPerGroup) {
    std::fill_n(totals, size, 0.0f);
    for (size_t sample = 0; sample < reached.count; ++sample) {
      float* codes[kFernsPerGroup];
#pragma GCC unroll 8
      for (size_t i = 0; i < kFernsPerGroup; ++i)
        codes[i] = totals + (i * kFernLeaves + reached.of(group + i, sample)) * width;
      for (size_t at = 0; at < width; at += kLanes32) {
        const F32 gradient = load<F32>(gradients + sample * width + at);
#pragma GCC unroll 8
        for (float* code : codes) store(code + at, load<F32>(code + at) + gradient);
      }
    }
    for (size_t i = 0, at = group * kFernLeaves * width; i < size; i += kLanes32, at += kLanes32) {
      const F32 velocity = load<F32>(velocities + at) * step.momentum + load<F32>(totals + i);
      store(velocities + at, velocity);
      store(leaves + at, load<F32>(leaves + at) * (1 - step.decay) - velocity * step.rate);
    }
  }
}
