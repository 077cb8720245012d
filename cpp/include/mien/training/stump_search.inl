/// One feature's values on every window of a set.
class FeatureColumn {
 public:
  FeatureColumn(const FeatureSet& features, const WindowSet& windows)
      : features_(features),
        windows_(windows),
        count_(round_up<size_t>(windows.size(), kLanes16)),
        normalisers_(count_),
        values_(count_),
        bins_(count_) {
    for (size_t i = 0; i < count_; i += kLanes16) {
      const Halves<F32> halves = load_halves(windows.normalisers() + i);
      store(&normalisers_[i], halves.even);
      store(&normalisers_[i + kLanes32], halves.odd);
    }
  }

  static bool is_lbp(const Op& op) { return op.pattern == Pattern::lbp || op.pattern == Pattern::wide_lbp; }

  void evaluate(const Op& op) {
    switch (op.pattern) {
      case Pattern::edge:
        return evaluate_haar<Pattern::edge>(op);
      case Pattern::nested:
        return evaluate_haar<Pattern::nested>(op);
      case Pattern::checker:
        return evaluate_haar<Pattern::checker>(op);
      case Pattern::wide_haar:
        return evaluate_haar<Pattern::wide_haar>(op);
      case Pattern::lbp:
        return evaluate_lbp<Pattern::lbp>(op);
      case Pattern::wide_lbp:
        return evaluate_lbp<Pattern::wide_lbp>(op);
    }
  }

  float haar_value_of(size_t i) const {
    return values_[i - i % kLanes16 + i % 2 * kLanes32 + i % kLanes16 / 2];
  }

  /// LBP codes, or whatever bin_values last made.
  const uint16_t* bins() const { return bins_.data(); }

  /// The range always includes 0, the value of the padding, so that it cannot depend on the vector's width.
  void bin_values(int bins) {
    float low = 0, high = 1e-9f;
    for (int lane = 0; lane < kLanes32; ++lane)
      low = std::min(low, lows_[lane]), high = std::max(high, highs_[lane]);
    const float scale = (static_cast<float>(bins) - 0.01f) / (high - low);
    const float* values = values_.data();
    uint16_t* out = bins_.data();
    for (size_t i = 0, count = count_; i < count; i += kLanes16) {
      const I32 even = __builtin_convertvector((load<F32>(values + i) - low) * scale, I32);
      const I32 odd = __builtin_convertvector((load<F32>(values + i + kLanes32) - low) * scale, I32);
      store(out + i, even | odd << 16);
    }
  }

 private:
  MIEN_INLINE Corners<sizeof(uint16_t)> corners(size_t i) const {
    return {reinterpret_cast<const char*>(windows_.origin(i))};
  }

  template <Pattern Kind>
  void evaluate_haar(const Op op) {
    F32 lows = {}, highs = {};
    const float* normalisers = normalisers_.data();
    float* values = values_.data();
    for (size_t block = 0, count = count_; block < count; block += WindowSet::kBlock) {
      auto at = corners(block);
      for (size_t i = block; i < std::min(count, block + WindowSet::kBlock);
           i += kLanes16, at.origin += kBytes) {
        const Halves<F32> raw = haar_value<Kind>(features_, op, at);
        const F32 even = raw.even * load<F32>(normalisers + i),
                  odd = raw.odd * load<F32>(normalisers + i + kLanes32);
        store(values + i, even);
        store(values + i + kLanes32, odd);
        const F32 least = even < odd ? even : odd, most = even > odd ? even : odd;
        lows = least < lows ? least : lows;
        highs = most > highs ? most : highs;
      }
    }
    store(lows_, lows);
    store(highs_, highs);
  }

  template <Pattern Kind>
  void evaluate_lbp(const Op op) {
    for (size_t i = 0; i < count_; i += kLanes16) {
      I16 below[8], code = {};
      compare_lbp_cells<Kind>(features_, op, corners(i), below);
      for (I16 mask : below) code += code + 1 + mask;
      store(&bins_[i], code);
    }
  }

  const FeatureSet& features_;
  const WindowSet& windows_;
  const size_t count_;
  Buffer<float> normalisers_, values_;  ///< In each vector's worth, the even windows and then the odd ones.
  Buffer<uint16_t> bins_;
  float lows_[kLanes32], highs_[kLanes32];
};

inline void evaluate_features(const FeatureSet& features, const WindowSet& windows,
                              Span<const int32_t> chosen, TaskQueue& queue, float* values) {
  FeatureColumn column(features, windows);
  for (size_t index; queue.take(index);) {
    const Op& op = features.ops[chosen[index]];
    column.evaluate(op);
    float* row = values + index * windows.size();
    for (size_t i = 0; i < windows.size(); ++i)
      row[i] = FeatureColumn::is_lbp(op) ? column.bins()[i] : column.haar_value_of(i);
  }
}

/// The two classes' weights by bin. They are integers, so sums are exact in any order.
class ClassHistograms {
 public:
  ClassHistograms(const StumpSearch& search, size_t count) : search_(search), weights_(count) {
    double total = 1e-30;
    for (size_t i = 0; i < count; ++i) total += std::fabs(search.weights[i]);
    for (size_t i = 0; i < count; ++i) {
      weights_[i] = static_cast<uint32_t>(std::fmin(std::fabs(search.weights[i]) / total, 1) * kTotal);
      totals_[i >= search.positives] += weights_[i];
    }
  }

  float best_threshold_loss(const uint16_t* bins) {
    fill(bins, search_.bins);
    U32 carries[2] = {};
    F32 best = splat<F32>(FLT_MAX);
    for (int bin = 0; bin < search_.bins; bin += kLanes32) {
      const U32 positive = sums_before(weights_of(0, bin), carries[0]),
                negative = sums_before(weights_of(1, bin), carries[1]);
      const F32 loss =
          side_loss(positive, negative) + side_loss(totals_[0] - positive, totals_[1] - negative);
      best = loss < best ? loss : best;
    }
    float least = best[0];
    for (int lane = 1; lane < kLanes32; ++lane) least = std::min(least, best[lane]);
    return least / kTotal;
  }

  /// Each code goes to the side of the class that weighs more on it.
  float best_subset_loss(const uint16_t* codes) {
    fill(codes, 256);
    U32 lanes[2] = {};
    for (int bin = 0; bin < 256; bin += kLanes32) {
      const U32 left = U32(weights_of(0, bin) > weights_of(1, bin));
      for (int kind = 0; kind < 2; ++kind) lanes[kind] += weights_of(kind, bin) & left;
    }
    U32 sums[2] = {};
    for (int kind = 0; kind < 2; ++kind) sums_before(lanes[kind], sums[kind]);
    return (side_loss(sums[0], sums[1]) + side_loss(totals_[0] - sums[0], totals_[1] - sums[1]))[0] / kTotal;
  }

 private:
  static constexpr float kTotal = 1 << 30;

  /// Two copies, because neighbouring additions to one bin would wait for each other.
  void fill(const uint16_t* bins, int count) {
    const uint32_t* weights = weights_.data();
    for (int kind = 0; kind < 2; ++kind) {
      uint32_t *first = counts_[kind][0], *second = counts_[kind][1];
      for (int bin = 0; bin < count; bin += kLanes32) store(first + bin, U32{}), store(second + bin, U32{});
      size_t i = kind ? search_.positives : 0;
      const size_t end = kind ? weights_.size() : search_.positives;
#pragma GCC unroll 2
      for (; i + 2 <= end; i += 2) first[bins[i]] += weights[i], second[bins[i + 1]] += weights[i + 1];
      if (i < end) first[bins[i]] += weights[i];
    }
  }

  MIEN_INLINE U32 weights_of(int kind, int bin) const {
    return load<U32>(counts_[kind][0] + bin) + load<U32>(counts_[kind][1] + bin);
  }

  MIEN_INLINE F32 side_loss(U32 positive, U32 negative) const {
    const F32 p = __builtin_convertvector(I32(positive), F32),
              n = __builtin_convertvector(I32(negative), F32);
    if (search_.gentle) return 4 * p * n / (p + n + 1);
    return p < n ? p : n;
  }

  const StumpSearch search_;
  Buffer<uint32_t> weights_;
  uint32_t totals_[2] = {};
  alignas(kBytes) uint32_t counts_[2][2][256];
};

inline void rate_feature_batches(const FeatureSet& features, const WindowSet& windows,
                                 Span<const int32_t> chosen, size_t batch, const StumpSearch& search,
                                 TaskQueue& queue, float* losses) {
  FeatureColumn column(features, windows);
  ClassHistograms histograms(search, windows.size());
  for (size_t task; queue.take(task);) {
    for (size_t index = task * batch; index < std::min(chosen.size(), (task + 1) * batch); ++index) {
      const Op& op = features.ops[chosen[index]];
      column.evaluate(op);
      if (FeatureColumn::is_lbp(op)) {
        losses[index] = histograms.best_subset_loss(column.bins());
      } else {
        column.bin_values(search.bins);
        losses[index] = histograms.best_threshold_loss(column.bins());
      }
    }
  }
}
