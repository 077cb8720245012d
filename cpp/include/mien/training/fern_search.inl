/// A task is a cache line of each row.
inline void answer_lines(const PatchGeometry& geometry, PlaneSet planes, Span<const PlaneTest> tests,
                         const PatchSource& source, TaskQueue& queue, BitRows& answers) {
  PatchBatch<kWideBatch> batch(geometry);
  const std::vector<PlacedTest> placed = geometry.place(tests);
  const auto lines = Buffer<uint8_t>::zeroed(tests.size() * kMaxVectorBytes);
  for (size_t task; queue.take(task);) {
    const size_t start = task * BitRows::kLineBits, end = std::min(answers.bits, start + BitRows::kLineBits);
    for (size_t first = start; first < end; first += kWideBatch) {
      const uint8_t* cells =
          batch.fill(source, first, static_cast<int>(std::min<size_t>(kWideBatch, end - first)), planes);
      uint8_t* out = &lines[(first - start) / 8];
      for (const PlacedTest& test : placed) {
        const uint64_t bits = greater_bits(
            difference_of<PatchBatch<kWideBatch>::kUnit, kWideBatch>(test, cells), threshold_of(test));
        std::memcpy(out, &bits, kWideBatch / 8);
        out += kMaxVectorBytes;
      }
    }
    for (size_t i = 0; i < tests.size(); ++i)
      std::memcpy(answers[i] + start / 8, &lines[i * kMaxVectorBytes], kMaxVectorBytes);
  }
}

inline void copy_planes(const PatchGeometry& geometry, size_t count, const PatchSource& source,
                        uint8_t* out) {
  PatchBatch<kWideBatch> batch(geometry);
  for (size_t first = 0; first < count; first += kWideBatch) {
    const int lanes = static_cast<int>(std::min<size_t>(kWideBatch, count - first));
    const uint8_t* cells = batch.fill(source, first, lanes, ~PlaneSet{0});
    uint8_t* to = out + first;
    for (int plane = 0; plane < kPlanes; ++plane) {
      for (int y = 0; y < geometry.cells.height; ++y) {
        for (int x = 0; x < geometry.cells.width; ++x, to += count) {
          const bool inside = x + cells_across(plane) <= geometry.cells.width &&
                              y + cells_across(plane) <= geometry.cells.height;
          std::memcpy(to, cells + batch.grid.offset(inside ? plane : kZeroPlane, x, y), lanes);
        }
      }
    }
  }
}

/// Counts, for one class, the samples at each of `Nodes` nodes that answer yes.
template <int Nodes>
class NodeCounter {
 public:
  NodeCounter(const BitRows& nodes, int kind)
      : masks_(nodes[kFernLeaves / 2 * kind]), stride_(nodes.row_bytes), end_(stride_) {
    // Samples are often sorted by class, which leaves half of each row with nothing to count.
    const auto is_empty = [&](size_t at) {
      uint64_t any = 0;
      for (int node = 0; node < Nodes; ++node) {
        for (int i = 0; i < kBytes; i += 8) any |= load<uint64_t>(masks_ + node * stride_ + at + i);
      }
      return !any;
    };
    while (first_ < end_ && is_empty(first_)) first_ += kBytes;
    while (first_ < end_ && is_empty(end_ - kBytes)) end_ -= kBytes;
    for (int node = 0; node < Nodes; ++node) {
      float counts[Nodes];
      count(masks_ + node * stride_, counts);
      totals[node] = counts[node];
    }
  }

  MIEN_INLINE void count(const uint8_t* answers, float* counts) const {
    U64 sums[Nodes] = {};
    for (size_t at = first_; at < end_; at += kBytes) {
      const U64 yes = load<U64>(answers + at);
#pragma GCC unroll 8
      for (int node = 0; node < Nodes; ++node)
        sums[node] += count_bits(yes & load<U64>(masks_ + node * stride_ + at));
    }
    // Three counts share a lane, so that fewer vectors need adding up.
#pragma GCC unroll 3
    for (int node = 0; node < Nodes; node += 3) {
      U64 packed = {};
#pragma GCC unroll 3
      for (int k = 0; k < 3; ++k) {
        if (node + k < Nodes) packed |= sums[node + k] << (kCountBits * k);
      }
      uint64_t total = 0;
#pragma GCC unroll 8
      for (int lane = 0; lane < kBytes / 8; ++lane) total += packed[lane];
#pragma GCC unroll 3
      for (int k = 0; k < 3; ++k) {
        if (node + k < Nodes)
          counts[node + k] = static_cast<int32_t>(total >> kCountBits * k & ((1 << kCountBits) - 1));
      }
    }
  }

  float totals[Nodes];

 private:
  const uint8_t* masks_;
  size_t stride_, first_ = 0, end_;
};

/// A test's gain is the sum, over the leaves that it would make, of (positives - negatives)^2 / samples.
template <int Nodes>
void rate_tests_at(const BitRows& answers, size_t first, size_t count, const BitRows& nodes, float* gains) {
  // Keeps a side with a handful of samples from looking pure.
  constexpr float kPrior = 16;
  const NodeCounter<Nodes> positives(nodes, 0), negatives(nodes, 1);
  for (size_t i = 0; i < count; ++i) {
    float p[Nodes], n[Nodes], parts[Nodes];
    positives.count(answers[first + i], p), negatives.count(answers[first + i], n);
    for (int node = 0; node < Nodes; ++node) {
      const float margin = p[node] - n[node], total = p[node] + n[node];
      const float other_margin = positives.totals[node] - negatives.totals[node] - margin,
                  other_total = positives.totals[node] + negatives.totals[node] - total;
      parts[node] = margin * margin / (total + kPrior) + other_margin * other_margin / (other_total + kPrior);
    }
    gains[i] = std::accumulate(parts, parts + Nodes, 0.0f);
  }
}

inline void rate_tests(const BitRows& answers, size_t first, size_t count, const BitRows& nodes, int level,
                       float* gains) {
  constexpr decltype(&rate_tests_at<1>) by_level[kFernDepth] = {rate_tests_at<1>, rate_tests_at<2>,
                                                                rate_tests_at<4>, rate_tests_at<8>};
  by_level[level](answers, first, count, nodes, gains);
}

/// Appends the answers to each sample's leaf number and, above the last level, sends the samples to the next
/// nodes.
inline void split_nodes(const uint8_t* answers, int level, BitRows& nodes, uint8_t* leaves) {
  for (size_t i = 0; i < nodes.row_bytes; ++i) {
    // Spreads eight bits over eight bytes: copy them to each byte, keep bit k in byte k, and carry it to the
    // top.
    const uint64_t spread =
        (((answers[i] * 0x0101010101010101u) & 0x8040201008040201) + 0x7F7F7F7F7F7F7F7F) >> 7 &
        0x0101010101010101;
    store(leaves + 8 * i, 2 * load<uint64_t>(leaves + 8 * i) + spread);
  }
  if (level + 1 == kFernDepth) return;
  for (int base : {0, kFernLeaves / 2}) {
    for (int node = base; node < base + (1 << level); ++node) {
      for (size_t at = 0; at < nodes.row_bytes; at += kBytes) {
        const U64 samples = load<U64>(nodes[node] + at), yes = load<U64>(answers + at);
        store(nodes[node] + at, samples & ~yes);
        store(nodes[node + (1 << level)] + at, samples & yes);
      }
    }
  }
}
