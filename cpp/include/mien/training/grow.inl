/// For a vector of samples from `sample` on: -1 for each that goes left, and 0 for the others.
MIEN_INLINE I16 goes_left(const GrowJob& job, SplitCandidate split, size_t sample) {
  const uint8_t* column = job.pixels + sample;
  return I16(load_widened(column + split.first * job.samples) -
             load_widened(column + split.second * job.samples)) > split.threshold;
}

/// Adds each row of a block to the row of `sums` that its index names. A Width of 0 stands for any.
template <int Width, class Index>
MIEN_INLINE void scatter_rows(const float* rows, int any_width, const Index* indices, float* sums) {
  const int width = Width ? Width : any_width;
#pragma GCC unroll 2
  for (size_t i = 0; i < kSampleBlock; ++i, rows += width) {
    float* sum = sums + size_t{indices[i]} * width;
#pragma GCC unroll 16
    for (int j = 0; j < width; j += kLanes32) store(sum + j, load<F32>(sum + j) + load<F32>(rows + j));
  }
}

template <class Index>
inline void scatter_block(const float* rows, int width, const Index* indices, float* sums) {
  if (width == 16) return scatter_rows<16>(rows, width, indices, sums);
  if (width == 32) return scatter_rows<32>(rows, width, indices, sums);
  scatter_rows<0>(rows, width, indices, sums);
}

class ForestGrower {
 public:
  ForestGrower(const GrowJob& job, Team& team)
      : job_(job),
        team_(team),
        width_(job.sketch_width),
        blocks_(job.samples / kSampleBlock),
        parts_(std::min(blocks_, kMostParts)),
        leaf_floats_(width_ << job.depth),
        places_(job.samples),
        histograms_(size_t{1} * ceil_div(job.candidates, bits_at(job.depth - 1)) * kBins * width_),
        scores_(job.candidates << job.depth),
        part_sums_(parts_ * leaf_floats_),
        pending_(job.rule.averaged * leaf_floats_),
        targets_(job.directions ? job.samples : 0),
        alignments_(job.pool) {}

  void grow() {
    for (int tree = 0; tree < job_.trees; ++tree) {
      places_.clear();
      for (int depth = 0; depth < job_.depth; ++depth) {
        const SplitCandidate* proposals =
            job_.proposals + (size_t{1} * tree * job_.depth + depth) * job_.candidates;
        if (job_.directions) {
          SplitCandidate pair =
              most_correlated_pair(job_.directions + (size_t{1} * tree * job_.depth + depth) * width_);
          pair.threshold = proposals->threshold;
          std::fill_n(chosen_, 1 << depth, pair);
        } else {
          choose(tree, depth, proposals);
        }
        descend(tree, depth);
      }
      fit_sketch(tree);
    }
  }

 private:
  static constexpr int kBins = 256;
  static constexpr size_t kMostParts = 8;

  /// How many candidates share a histogram, which has to stay in the first-level cache.
  static int bits_at(int depth) { return std::min(5, 8 - depth); }

  template <class Work>
  void for_each_block(const Work& work) {
    team_.for_each(parts_, [&](size_t part) {
      for (size_t block = blocks_ * part / parts_; block < blocks_ * (part + 1) / parts_; ++block)
        work(part, block * kSampleBlock);
    });
  }

  /// Picks the best of the proposals for each node of one depth.
  void choose(int tree, int depth, const SplitCandidate* proposals) {
    const int bits = bits_at(depth), nodes = 1 << depth, count = job_.candidates;
    team_.for_each(ceil_div(count, bits), [&](size_t group) {
      const int first = static_cast<int>(group) * bits;
      score_group(tree, nodes, proposals, first, std::min(bits, count - first),
                  &histograms_[group * kBins * width_]);
    });
    for (int node = 1; job_.ferns && node < nodes; ++node) {
      for (int i = 0; i < count; ++i) scores_[i] += scores_[node * count + i];
    }
    for (int node = 0; node < nodes; ++node) {
      const float* scores = &scores_[job_.ferns ? 0 : node * count];
      chosen_[node] = proposals[std::max_element(scores, scores + count) - scores];
    }
  }

  /// Scores `bits` candidates at once. A sample's bin is its node, followed by a bit for each candidate's
  /// answer.
  void score_group(int tree, int nodes, const SplitCandidate* proposals, int first, int bits,
                   float* histogram) {
    std::fill_n(histogram, (nodes << bits) * width_, 0.0f);
    for (size_t block = 0; block < blocks_; ++block) {
      if (!job_.searched[tree * blocks_ + block]) continue;
      alignas(kBytes) int16_t bins[kSampleBlock];
      const size_t start = block * kSampleBlock;
      for (size_t i = 0; i < kSampleBlock; i += kLanes16) {
        I16 bin = load<I16>(&places_[start + i]);
        for (int bit = 0; bit < bits; ++bit) bin += bin - goes_left(job_, proposals[first + bit], start + i);
        store(bins + i, bin);
      }
      scatter_block(job_.sketch + start * width_, width_, reinterpret_cast<const uint16_t*>(bins), histogram);
    }
    for (int node = 0; node < nodes; ++node) {
      for (int bit = 0; bit < bits; ++bit) {
        scores_[node * job_.candidates + first + bit] =
            score_and_fold(histogram + (node << bits) * width_, 1 << (bits - bit - 1));
      }
    }
  }

  /// Scores the candidate that parts the first `half` bins from the next, and then adds those together.
  float score_and_fold(float* bins, int half) const {
    float energies[2][kSketchStep] = {}, sums[2][kSketchStep] = {};
    for (int first = 0; first < width_; first += kSketchStep) {
      for (int lane = 0; lane < kSketchStep; lane += kLanes32) {
        F32 sides[2] = {};
        for (int bin = 0; bin < half; ++bin) {
          float* low = bins + bin * width_ + first + lane;
          const F32 right = load<F32>(low), left = load<F32>(low + half * width_);
          sides[0] += right, sides[1] += left;
          store(low, right + left);
        }
        for (int side = 0; side < 2; ++side) store(sums[side] + lane, sides[side]);
      }
      const int used = kSketchStep - (first + kSketchStep == width_);
      for (int side = 0; side < 2; ++side) {
        for (int lane = 0; lane < used; ++lane) energies[side][lane] += sums[side][lane] * sums[side][lane];
      }
    }
    float score = 0;
    for (int side = 0; side < 2; ++side) {
      score += std::accumulate(energies[side], energies[side] + kSketchStep, 0.0f) *
               job_.rule.share(sums[side][kSketchStep - 1]);
    }
    return score;
  }

  /// Cao et al.: the pair whose difference correlates best with the residuals along one direction.
  SplitCandidate most_correlated_pair(const float* direction) {
    const auto projected = Buffer<float>(job_.samples);
    for_each_block([&](size_t, size_t start) {
      for (size_t i = start; i < start + kSampleBlock; ++i) {
        float partial[kSketchStep] = {};
        for (int j = 0; j < width_; j += kSketchStep) {
          for (int lane = 0; lane < kSketchStep; ++lane)
            partial[lane] += job_.sketch[i * width_ + j + lane] * direction[j + lane];
        }
        projected[i] = std::accumulate(partial, partial + kSketchStep, 0.0f);
      }
    });
    const double mean =
        std::accumulate(projected.begin(), projected.end(), 0.0) / static_cast<double>(job_.samples);
    // The targets are scaled to fill 16 bits, so that their products with pixels are sums of integers.
    double reach = 1e-30;
    for (float value : projected) reach = std::max(reach, std::fabs(value - mean));
    for (size_t i = 0; i < job_.samples; ++i)
      targets_[i] = static_cast<int16_t>((projected[i] - mean) * (32000 / reach));
    team_.for_each(job_.pool, [&](size_t pixel) {
      alignments_[pixel] = dot_with_targets(job_.pixels + pixel * job_.samples);
    });

    SplitCandidate best{};
    float best_score = 0;
    for (int a = 0; a < job_.pool; ++a) {
      const float* row = job_.covariance + size_t{1} * a * job_.pool;
      for (int b = 0; b < a; ++b) {
        const float variance = row[a] + job_.covariance[b * (job_.pool + size_t{1})] - 2 * row[b] + 1e-2f;
        const float alignment = alignments_[a] - alignments_[b];
        if (alignment * alignment <= best_score * variance) continue;
        best_score = alignment * alignment / variance;
        best = {static_cast<int16_t>(a), static_cast<int16_t>(b), 0};
      }
    }
    return best;
  }

  float dot_with_targets(const uint8_t* pixels) const {
    int64_t total = 0;
    for (size_t start = 0; start < job_.samples; start += kSampleBlock) {
      I32 sums = {};
      for (size_t i = start; i < start + kSampleBlock; i += kLanes16)
        sums += multiply_pairs(I16(load_widened(pixels + i)), load<I16>(&targets_[i]));
      int32_t block = 0;
      for (int lane = 0; lane < kLanes32; ++lane) block += sums[lane];
      total += block;
    }
    return static_cast<float>(total) / static_cast<float>(job_.samples);
  }

  /// Records the chosen splits and sends every sample through its node's.
  void descend(int tree, int depth) {
    const int nodes = 1 << depth, all_nodes = (1 << job_.depth) - 1;
    for (int node = 0; node < nodes; ++node) {
      int16_t* split = job_.splits + size_t{3} * tree * all_nodes + nodes - 1 + node;
      split[0] = chosen_[node].first, split[all_nodes] = chosen_[node].second,
      split[2 * all_nodes] = chosen_[node].threshold;
    }
    for_each_block([&](size_t, size_t start) {
      for (size_t i = start; i < start + kSampleBlock; i += kLanes16) {
        const I16 place = load<I16>(&places_[i]);
        I16 left = {};
        for (int16_t node = 0; node < nodes; ++node)
          left |= (place == node) & goes_left(job_, chosen_[node], i);
        store(&places_[i], 2 * place + 1 + left);
      }
    });
  }

  /// Takes the tree's step on the sketch, so that the next tree sees what is left.
  void fit_sketch(int tree) {
    part_sums_.clear();
    uint8_t* reached = job_.reached + tree * job_.samples;
    for_each_block([&](size_t part, size_t start) {
      std::copy_n(&places_[start], kSampleBlock, reached + start);
      scatter_block(job_.sketch + start * width_, width_, reached + start, &part_sums_[part * leaf_floats_]);
    });
    const int slot = tree % job_.rule.averaged;
    float* leaves = &pending_[slot * leaf_floats_];
    std::copy_n(part_sums_.data(), leaf_floats_, leaves);
    for (size_t part = 1; part < parts_; ++part) {
      for (size_t i = 0; i < leaf_floats_; ++i) leaves[i] += part_sums_[part * leaf_floats_ + i];
    }
    for (float* leaf = leaves; leaf != leaves + leaf_floats_; leaf += width_) {
      const float share = job_.rule.share(std::exchange(leaf[width_ - 1], 0.0f));
      for (int j = 0; j < width_; ++j) leaf[j] *= share;
    }
    if (!job_.rule.ends_step(tree, job_.trees)) return;
    for_each_block([&](size_t, size_t start) {
      const int width = width_;
      for (int earlier = 0; earlier <= slot; ++earlier) {
        const uint8_t* places = reached - (slot - earlier) * job_.samples + start;
        const float* steps = &pending_[earlier * leaf_floats_];
        float* row = job_.sketch + start * width;
        for (size_t i = 0; i < kSampleBlock; ++i, row += width) {
          const float *step = steps + places[i] * width, weight = row[width - 1];
          for (int j = 0; j < width; j += kLanes32)
            store(row + j, load<F32>(row + j) - weight * load<F32>(step + j));
        }
      }
    });
  }

  const GrowJob& job_;
  Team& team_;
  const int width_;
  const size_t blocks_;
  const size_t parts_;  ///< Fixed, so that sums do not depend on the number of threads.
  const size_t leaf_floats_;
  Buffer<int16_t> places_;
  Buffer<float> histograms_, scores_, part_sums_, pending_;
  Buffer<int16_t> targets_;
  Buffer<float> alignments_;
  SplitCandidate chosen_[1 << (kMaxGrownDepth - 1)];
};

inline void grow_forest(const GrowJob& job, Team& team) { ForestGrower(job, team).grow(); }
