/// So many byte leaves can be added in 16 bits.
inline constexpr int kFernsPerRun = 256;
/// So many patches have their sums in registers at once.
inline constexpr int kPatchesPerPass = 8;

/// Adds the codes that kPatchesPerPass patches reach in a run of ferns. `reached` has a row for each fern.
inline void add_codes(const uint8_t* leaves, int code_bytes, int ferns, const uint8_t* reached, int stride,
                      int32_t (*totals)[kMaxCodeBytes]) {
  // A vector may be longer than a code. The lanes past its end add up other leaves, and are never used.
  for (int first = 0; first < code_bytes; first += kLanes16) {
    U16 sums[kPatchesPerPass] = {};
    const uint8_t *codes = leaves + first, *leaf = reached;
    for (int fern = 0; fern < ferns; ++fern, codes += kFernLeaves * code_bytes, leaf += stride) {
#pragma GCC unroll 8
      for (int i = 0; i < kPatchesPerPass; ++i) sums[i] += load_widened(codes + size_t{leaf[i]} * code_bytes);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kPatchesPerPass; ++i) {
      uint16_t values[kLanes16];
      store(values, sums[i]);
      for (int lane = 0; lane < kLanes16; ++lane) totals[i][first + lane] += values[lane];
    }
  }
}

inline Prediction expand(const SoftStage& stage, const int32_t* totals) {
  float code[kMaxCodeBytes], outputs[(kMoveOutputs + 2) * kMaxComponents + kLanes32];
  for (int i = 0; i < stage.code_bytes; ++i)
    code[i] = static_cast<float>(totals[i] - kByteBias * stage.ferns);
  if (!stage.views) return {code[0] * stage.score_unit, {}};
  const int width = stage.outputs();
  for (int first = 0; first < width; first += kLanes32) {
    const float* row = stage.expansion.data() + first;
    F32 sum = {};
    for (int i = 0; i < stage.code_bytes; ++i, row += width) sum += code[i] * load<F32>(row);
    store(outputs + first, sum + load<F32>(row));
  }
  return mix_components(stage, outputs);
}

/// A task is one batch.
template <int Lanes>
void predict_batches(const SoftStage& stage, const PatchSource& source, TaskQueue& queue,
                     std::vector<Prediction>& predictions) {
  PatchBatch<Lanes> batch(stage.geometry);
  for (size_t task; queue.take(task);) {
    const size_t first = task * Lanes;
    const int count = static_cast<int>(std::min<size_t>(Lanes, predictions.size() - first));
    batch.fill(source, first, count, stage.planes);
    int32_t totals[Lanes][kMaxCodeBytes] = {};
    for (int fern = 0; fern < stage.ferns; fern += kFernsPerRun) {
      const int run = std::min(kFernsPerRun, stage.ferns - fern);
      uint8_t reached[kFernsPerRun * Lanes];
      batch.walk(&stage.placed[size_t{1} * fern * kFernDepth], run, reached, Lanes);
      const uint8_t* leaves = &stage.leaves[size_t{1} * fern * kFernLeaves * stage.code_bytes];
      for (int lane = 0; lane < count; lane += kPatchesPerPass)
        add_codes(leaves, stage.code_bytes, run, reached + lane, Lanes, totals + lane);
    }
    for (int lane = 0; lane < count; ++lane) predictions[first + lane] = expand(stage, totals[lane]);
  }
}
