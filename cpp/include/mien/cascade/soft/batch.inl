/// The planes of up to `Lanes` patches. Each cell is `Lanes` bytes, one for each patch.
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
    for (int lane = 0; lane < Lanes; ++lane) {
      patches_[lane] =
          lane < count ? source(first + lane, &room_[lane * geometry_.bytes()]) : patches_[count - 1];
    }
    deal</*PixelsPerCell=*/2>(0, geometry_.luma_size().width, planes_.phase(0, 0));
    for (int k = 0; k < 2 && (wanted & kChromaPlanes); ++k) {
      if (geometry_.colour) {
        deal<1>(geometry_.chroma_offset(k), geometry_.chroma_size().width, planes_.plane(kChroma + k));
      } else {
        std::memset(planes_.plane(kChroma + k), kNoChroma, grid.bytes());
      }
    }
    planes_.compute(wanted);
    return planes_.plane(0);
  }

  /// Writes the leaf that each patch reaches in each of `ferns` ferns, `stride` bytes apart.
  void walk(const PlacedTest* tests, size_t ferns, uint8_t* reached, size_t stride) const {
    const uint8_t* cells = planes_.plane(0);
    for (size_t fern = 0; fern < ferns; ++fern) {
      const U8 leaves = walk_fern<kUnit, Lanes>(tests + fern * kFernDepth, cells);
      std::memcpy(reached + fern * stride, &leaves, Lanes);
    }
  }

  const CellGrid grid;

 private:
  /// Sorts one image of every patch into cells. With 2x2 pixels in a cell, they go to four planes in a row.
  template <int PixelsPerCell>
  void deal(int offset, int width, uint8_t* planes) const {
    constexpr int n = PixelsPerCell, kPerVector = 16 / Lanes;
    const int down = grid.down, pitch = grid.pitch;
    alignas(kBytes) uint8_t pixels[Lanes][kBytes];
    for (int at = offset, x = 0, y = 0, end = n * grid.rows; y < end; at += kBytes) {
      transpose(at, pixels);
      for (int run = 0; run < kBytes && y < end; run += kWarpRun) {
        uint8_t* cell = planes + y % n * n * pitch + y / n * down + x / n * Lanes;
        const uint8_t* from = &pixels[run % 16 / kPerVector][run / 16 * 16];
        // The padding at the end of a row lands where the next row overwrites it.
#pragma GCC unroll 8
        for (int i = 0; i < kWarpRun; ++i) {
          std::memcpy(cell + i % n * pitch + i / n * Lanes,
                      from + i / kPerVector * kBytes + i % kPerVector * Lanes, Lanes);
        }
        if ((x += kWarpRun) == width) x = 0, ++y;
      }
    }
  }

  /// Takes a vector of pixels from each patch. Each block of the rows, read downward, then has 16 of the
  /// pixels in order, each with its value in every patch.
  MIEN_INLINE void transpose(int at, uint8_t (&pixels)[Lanes][kBytes]) const {
    U8 rows[Lanes], next[Lanes];
#pragma GCC unroll 16
    for (int row = 0; row < Lanes; ++row) rows[row] = load<U8>(patches_[row] + at);
#pragma GCC unroll 4
    for (int done = 1; done < Lanes; done *= 2) {
#pragma GCC unroll 8
      for (int i = 0; i < Lanes / 2; ++i) {
        next[2 * i] = zip<0>(rows[i], rows[i + Lanes / 2]);
        next[2 * i + 1] = zip<1>(rows[i], rows[i + Lanes / 2]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < Lanes; ++i) rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (int row = 0; row < Lanes; ++row) store(pixels[row], rows[row]);
  }

  const PatchGeometry& geometry_;
  const uint8_t* patches_[Lanes];
  Buffer<uint8_t> room_;
  Planes planes_;
};
