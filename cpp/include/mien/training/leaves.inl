/// kSketchStep coordinates. They are independent of the rest, and few enough for all samples to stay in the
/// cache.
struct Chunk {
  F32 parts[kSketchStep / kLanes32];

  float* lanes() { return reinterpret_cast<float*>(parts); }
};

/// Subtracts one tree's steps from the residuals, and sums what is left by the leaves of another.
template <bool Weighted>
inline void sweep_chunk(size_t samples, Chunk* residuals, const Chunk* weights, const uint8_t* stepped,
                        const Chunk* steps, const uint8_t* reached, Chunk* sums, Chunk* weight_sums,
                        uint32_t* counts) {
  for (size_t i = 0; i < samples; ++i) {
    const size_t from = stepped[i], to = reached[i];
#pragma GCC unroll 4
    for (int part = 0; part < kSketchStep / kLanes32; ++part) {
      const F32 residual = residuals[i].parts[part] -= steps[from].parts[part];
      if constexpr (Weighted) {
        sums[to].parts[part] += residual * weights[i].parts[part];
        weight_sums[to].parts[part] += weights[i].parts[part];
      } else {
        sums[to].parts[part] += residual;
      }
    }
    if constexpr (!Weighted) ++counts[to];
  }
}

template <bool Weighted>
inline void fit_leaf_chunk(const LeafJob& job, int first) {
  const size_t width = std::min(kSketchStep, job.coordinates - first),
               per_tree = round_up(job.samples, kSampleBlock);
  const size_t leaf_count = job.leaves_per_tree;
  const auto gather_chunk = [&](const float* rows, size_t count) {
    auto chunk = Buffer<Chunk>::zeroed(count);
    for (size_t i = 0; i < count; ++i)
      std::copy_n(rows + i * job.coordinates + first, width, chunk[i].lanes());
    return chunk;
  };
  const Buffer<Chunk> residuals = gather_chunk(job.residuals, job.samples),
                      weights = gather_chunk(job.weights, Weighted ? job.samples : 0);
  auto sums = Buffer<Chunk>::zeroed(leaf_count), weight_sums = Buffer<Chunk>::zeroed(leaf_count);
  // The steps of the trees that are being averaged, and then a step of zero.
  const auto steps = Buffer<Chunk>::zeroed((job.rule.averaged + 1) * leaf_count);
  auto counts = Buffer<uint32_t>::zeroed(leaf_count);
  const auto sweep = [&](int stepped, int summed) {
    sums.clear(), weight_sums.clear(), counts.clear();
    const Chunk* step = &steps[(stepped < 0 ? job.rule.averaged : stepped % job.rule.averaged) * leaf_count];
    sweep_chunk<Weighted>(job.samples, residuals.data(), weights.data(),
                          job.reached + std::max(stepped, 0) * per_tree, step,
                          job.reached + summed * per_tree, sums.data(), weight_sums.data(), counts.data());
  };

  // One sweep both takes a tree's step and sums for the next tree. `owed` is the tree whose step has not been
  // taken yet, or -1.
  int owed = -1;
  for (int tree = 0; tree < job.trees; ++tree) {
    sweep(std::exchange(owed, -1), tree);
    for (size_t leaf = 0; leaf < leaf_count; ++leaf) {
      float* values = job.leaves + (tree * leaf_count + leaf) * job.coordinates + first;
      float* step = steps[tree % job.rule.averaged * leaf_count + leaf].lanes();
      for (size_t j = 0; j < width; ++j) {
        const float weight = Weighted ? weight_sums[leaf].lanes()[j] : static_cast<float>(counts[leaf]);
        values[j] = step[j] = sums[leaf].lanes()[j] * job.rule.share(weight);
      }
    }
    if (!job.rule.ends_step(tree, job.trees)) continue;
    for (owed = tree - tree % job.rule.averaged; owed < tree; ++owed) sweep(owed, tree);
  }
  if (owed >= 0) sweep(owed, owed);
  for (size_t i = 0; i < job.samples; ++i)
    std::copy_n(residuals[i].lanes(), width, job.residuals + i * job.coordinates + first);
}
