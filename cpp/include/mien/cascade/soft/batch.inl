/// The planes of up to `Lanes` patches, with a patch in each lane.
template <int Lanes>
class PatchBatch {
 public:
  static constexpr int kUnit = Lanes / PatchGeometry::kUnitsPerVector;

  explicit PatchBatch(const PatchGeometry& geometry)
      : grid(CellGrid::of_patches(geometry.columns(), geometry.rows(), Lanes)),
        geometry_(geometry),
        room_(size_t{Lanes} * geometry.bytes()) {
    planes_.reshape(grid);
  }

  /// Returns the first plane. Lanes from `count` on repeat the last patch.
  const uint8_t* fill(const PatchSource& source, size_t first, int count, PlaneSet wanted) {
    const uint8_t* patches[kBytes];
    for (int lane = 0; lane < kBytes; ++lane)
      patches[lane] =
          lane < count ? source(first + lane, &room_[lane * geometry_.bytes()]) : patches[count - 1];
    const int width = geometry_.size().width;
    for (int at = 0, x = 0, y = 0; y < 2 * geometry_.rows(); at += 16) {
      U8 pixels[16];
      transpose(patches, at, pixels);
#pragma GCC unroll 2
      for (int run = 0; run < 16; run += kWarpRun) {
        uint8_t* cell = planes_.phase(0, y % 2) + y / 2 * grid.down + x / 2 * Lanes;
        // Padding, and the lanes that a narrow batch spills, land where later pixels overwrite them.
#pragma GCC unroll 8
        for (int i = 0; i < kWarpRun; ++i) store(cell + i % 2 * grid.pitch + i / 2 * Lanes, pixels[run + i]);
        if ((x += kWarpRun) == width) x = 0, ++y;
      }
    }
    planes_.compute(wanted);
    return planes_.plane(0);
  }

  const CellGrid grid;

 private:
  /// Gives 16 pixels, with a patch in each lane.
  static MIEN_INLINE void transpose(const uint8_t* const* patches, int at, U8 (&rows)[16]) {
    U8 next[16];
#pragma GCC unroll 16
    for (int row = 0; row < 16; ++row) rows[row] = load_blocks(patches + row, 16, at);
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i)
        next[2 * i] = zip<0>(rows[i], rows[i + 8]), next[2 * i + 1] = zip<1>(rows[i], rows[i + 8]);
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) rows[i] = next[i];
    }
  }

  const PatchGeometry& geometry_;
  Buffer<uint8_t> room_;
  Planes planes_;
};

/// Writes the outputs of the first `count` lanes.
template <int Outputs, int Lanes>
void sum_ferns(const Ferns& ferns, const uint8_t* cells, int count, float* out) {
  // So many byte leaves can be added in 16 bits.
  constexpr size_t kFernsPerRun = 256;
  int32_t totals[Outputs][2][kLanes16] = {};
  const PlacedTest* tests = ferns.in_batch.data();
  const uint8_t* leaves = ferns.leaves.data();
  for (size_t first = 0; first < ferns.size(); first += kFernsPerRun) {
    LeafSums sums[Outputs];
    for (size_t left = std::min(kFernsPerRun, ferns.size() - first); left; --left, tests += kFernDepth) {
      const U8 reached = walk_fern<PatchBatch<Lanes>::kUnit, Lanes>(tests, cells);
#pragma GCC unroll 8
      for (int k = 0; k < Outputs; ++k, leaves += kFernLeaves) sums[k].add(leaves, reached);
    }
    for (int k = 0; k < Outputs; ++k) {
      uint16_t halves[2][kLanes16];
      store(halves[0], sums[k].even()), store(halves[1], sums[k].odd);
      for (int half = 0; half < 2; ++half) {
        for (int i = 0; i < kLanes16; ++i) totals[k][half][i] += halves[half][i];
      }
    }
  }
  const int32_t bias = kByteBias * static_cast<int32_t>(ferns.size());
  for (int lane = 0; lane < count; ++lane) {
    for (int k = 0; k < Outputs; ++k)
      *out++ = static_cast<float>(totals[k][lane % 2][lane / 2] - bias) * ferns.units[k];
  }
}

/// A task is kMaxVectorBytes patches. A few patches go in a narrow batch, whose planes stay in the cache.
template <int Lanes>
void run_batches_of(const PatchGeometry& geometry, PlaneSet planes, size_t count, const PatchSource& source,
                    const std::vector<FernJob>& jobs, TaskQueue& queue) {
  if constexpr (Lanes > PatchGeometry::kUnitsPerVector) {
    if (count <= Lanes / 2) return run_batches_of<Lanes / 2>(geometry, planes, count, source, jobs, queue);
  }
  PatchBatch<Lanes> batch(geometry);
  for (size_t task; queue.take(task);) {
    const size_t end = std::min(count, (task + 1) * kMaxVectorBytes);
    for (size_t first = task * kMaxVectorBytes; first < end; first += Lanes) {
      const int lanes = static_cast<int>(std::min<size_t>(Lanes, end - first));
      const uint8_t* cells = batch.fill(source, first, lanes, planes);
      for (const auto& [ferns, sums] : jobs) {
        const auto sum = ferns.outputs() == 1 ? sum_ferns<1, Lanes> : sum_ferns<kMoveOutputs, Lanes>;
        sum(ferns, cells, lanes, sums + first * ferns.outputs());
      }
    }
  }
}

inline void run_fern_batches(const PatchGeometry& geometry, PlaneSet planes, size_t count,
                             const PatchSource& source, const std::vector<FernJob>& jobs, TaskQueue& queue) {
  run_batches_of<kBytes>(geometry, planes, count, source, jobs, queue);
}
