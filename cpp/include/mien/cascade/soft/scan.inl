/// Scans a tile as one long row of cells. Windows that would wrap around its edge start out rejected.
class SoftScanner {
 public:
  SoftScanner(const SoftCascade& model, const ColourOctaves& image)
      : model_(model), image_(image), stage_(model.stages[0]) {}

  void scan(SoftTile& tile, bool peaks) {
    grid_ = CellGrid::of_image(round_up(tile.columns + stage_.geometry.columns() - 1, 2),
                               tile.rows + stage_.geometry.rows() - 1);
    planes_.reshape(grid_);
    fill_phases(tile);
    if (stage_.geometry.colour) fill_chroma(tile);
    const size_t turns = turns_at(model_, tile.object_size);
    planes_.compute(turns > 1 ? model_.scan_planes : stage_.planes);
    // A quarter turn only rearranges the planes, so all four share them.
    for (size_t turn = 0; turn < turns; ++turn) {
      tests_ = place_tests(model_.scan_tests[turn], grid_);
      rejections_ = rejections_at(model_, tile.object_size, turn > 0);
      passed_.clear();
      tile.cost.windows += int64_t{tile.rows} * tile.columns;
      for (int first = 0, end = tile.rows * grid_.down; first < end; first += kStrip * kBytes)
        scan_strip(tile, first, std::min(end, first + kStrip * kBytes));
      report(tile, peaks, static_cast<float>(std::remainder(turn, 4) * kQuarterTurn));
    }
  }

 private:
  /// Vectors that go through all ferns together, while their cells are in the cache.
  static constexpr int kStrip = 64;

  /// One vector of neighbouring windows.
  struct Block {
    MIEN_INLINE Block() {}

    LeafSums sums;
    uint64_t alive;  ///< A bit for each window that no check has rejected.
    int at;          ///< The cell of the first window.
  };
  struct Passed {
    int at, sum;
  };

  /// Resizes the tile's part of the level, repeats the image's edge where it ends, and sorts the pixels into
  /// four phases by their place in a cell.
  void fill_phases(const SoftTile& tile) {
    const int left = tile.centre_x - stage_.geometry.columns(), top = tile.centre_y - stage_.geometry.rows();
    const int width = 2 * grid_.down, height = 2 * grid_.rows, stride = round_up(width, kBytes) + 2 * kBytes;
    const int x = std::max(left, 0), y = std::max(top, 0);
    const Rect part{x, y, std::min(left + width, tile.level.width) - x,
                    std::min(top + height, tile.level.height) - y};
    if (pixels_.size() < size_t{1} * stride * part.height)
      pixels_ = Buffer<uint8_t>(size_t{1} * stride * part.height);
    const int before = x - left, after = before + part.width;
    resizer_.resize(tile.source.view, tile.level, part, &pixels_[before], stride);
    for (int row = 0; row < part.height; ++row) {
      uint8_t* line = &pixels_[row * stride];
      std::memset(line, line[before], before);
      std::memset(line + after, line[after - 1], width - after);
    }
    for (int row = 0; row < height; ++row) {
      const uint8_t* line = &pixels_[std::clamp(top + row - y, 0, part.height - 1) * stride];
      uint8_t *even = planes_.phase(0, row % 2) + row / 2 * grid_.down,
              *odd = planes_.phase(1, row % 2) + row / 2 * grid_.down;
      for (int i = 0, end = grid_.down; i < end; i += kBytes) {
        const U8 a = load<U8>(line + 2 * i), b = load<U8>(line + 2 * i + kBytes);
        store(even + i, permute<EverySecond<0>>(a, b));
        store(odd + i, permute<EverySecond<1>>(a, b));
      }
    }
  }

  void fill_chroma(const SoftTile& tile) {
    const Placement corner =
        Placement{0, 0, tile.step_x(), 0, 0, tile.step_y()}
            .from(tile.centre_x - stage_.geometry.columns(), tile.centre_y - stage_.geometry.rows())
            .in_chroma();
    for (int k = 0; k < 2; ++k) {
      if (image_.has_colour()) {
        warp_in_tiles(image_.chroma(k), corner, {grid_.down, grid_.rows}, planes_.plane(kChroma + k));
      } else {
        std::memset(planes_.plane(kChroma + k), kNoChroma, grid_.bytes());
      }
    }
  }

  /// A bit for each lane, of the vector at cell `at`, that is one of the tile's windows.
  uint64_t windows_among(const SoftTile& tile, int at) const {
    const auto below = [](int lane) {
      return lane >= 64 ? ~uint64_t{0} : (uint64_t{1} << std::max(lane, 0)) - 1;
    };
    uint64_t lanes = 0;
    for (int row = at / grid_.down; row < tile.rows && row * grid_.down < at + kBytes; ++row)
      lanes |= below(row * grid_.down + tile.columns - at) & ~below(row * grid_.down - at);
    return lanes & below(kBytes);
  }

  void scan_strip(SoftTile& tile, int first, int end) {
    Block blocks[kStrip + 1];
    int count = 0;
    for (int at = first; at < end; at += kBytes) {
      blocks[count].at = at;
      blocks[count].alive = windows_among(tile, at);
      count += blocks[count].alive != 0;
    }
    constexpr int run = SoftCascade::kFernsPerCheck;
    int ferns = 0;
    for (size_t check = 0; check < rejections_.size() && count; ++check, ferns += run) {
      const U16 least = splat<U16>(static_cast<uint16_t>(rejections_[check] + kByteBias * (ferns + run)));
      const PlacedTest* tests = &tests_[ferns * kFernDepth];
      const uint8_t* leaves = &stage_.leaves[ferns * kFernLeaves];
      int kept = 0, windows = 0;
      // Two blocks share each load of a test. A last block without a partner is paired with a dead copy of
      // itself.
      for (int i = 0; i < count; i += 2) {
        const bool pair = i + 1 < count;
        Block both[2] = {blocks[i], blocks[i + pair]};
        both[1].alive *= pair;
        const uint8_t* cells[2] = {planes_.plane(0) + both[0].at, planes_.plane(0) + both[1].at};
#pragma GCC unroll 2
        for (int fern = 0; fern < run; ++fern) {
          const U8 reached[2] = {walk_fern<1>(tests + fern * kFernDepth, cells[0]),
                                 walk_fern<1>(tests + fern * kFernDepth, cells[1])};
          both[0].sums.add(leaves + fern * kFernLeaves, reached[0]);
          both[1].sums.add(leaves + fern * kFernLeaves, reached[1]);
        }
#pragma GCC unroll 2
        for (Block& block : both) {
          windows += __builtin_popcountll(block.alive);
          block.alive &=
              ~sign_bits(I8((block.sums.even() - least) >> 8 | ((block.sums.odd - least) & 0xFF00)));
          blocks[kept] = block;
          kept += block.alive != 0;
        }
      }
      tile.cost.features += windows * run * kFernDepth;
      count = kept;
    }
    for (int i = 0; i < count; ++i) collect(blocks[i], ferns);
  }

  /// Notes the sums of the windows that have passed every check.
  void collect(const Block& block, int ferns) {
    uint16_t halves[2][kLanes16];
    store(halves[0], block.sums.even()), store(halves[1], block.sums.odd);
    for (uint64_t lanes = block.alive; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes);
      passed_.push_back(
          {block.at + lane, static_cast<int16_t>(halves[lane % 2][lane / 2] - kByteBias * ferns)});
    }
  }

  /// Makes candidates of the windows that passed or, with `peaks`, of those that beat their eight neighbours.
  void report(SoftTile& tile, bool peaks, float angle) {
    // The map holds 0 where no window passed, so sums are offset to be no less than that.
    constexpr int kOffset = 32768;
    const int down = grid_.down;
    map_.grow(size_t{1} * down * (tile.rows + 2) + 2);
    uint16_t* map = &map_[down + 1];
    for (const auto& [at, sum] : passed_) map[at] = static_cast<uint16_t>(sum + kOffset);
    const float step_x = tile.step_x(), step_y = tile.step_y();
    for (const auto& [at, sum] : passed_) {
      const uint16_t* own = map + at;
      const uint16_t before = std::max({own[-down - 1], own[-down], own[-down + 1], own[-1]}),
                     after = std::max({own[1], own[down - 1], own[down], own[down + 1]});
      if (peaks && (*own <= before || *own < after)) continue;
      const Pose pose{(tile.centre_x + 2 * (at % down)) * step_x, (tile.centre_y + 2 * (at / down)) * step_y,
                      tile.object_size, angle, 0};
      tile.found.push_back({pose, sum * stage_.score_unit});
    }
    for (const Passed& each : passed_) map[each.at] = 0;
  }

  const SoftCascade& model_;
  const ColourOctaves& image_;
  const SoftStage& stage_;
  CellGrid grid_{};
  Resizer resizer_;
  Buffer<uint8_t> pixels_;
  Planes planes_;
  std::vector<PlacedTest> tests_;
  std::vector<int16_t> rejections_;
  std::vector<Passed> passed_;
  Buffer<uint16_t> map_;
};

inline void scan_soft_tiles(const SoftCascade& model, const ColourOctaves& image,
                            std::vector<SoftTile>& tiles, bool peaks, TaskQueue& queue) {
  SoftScanner scanner(model, image);
  for (size_t index; queue.take(index);) scanner.scan(tiles[index], peaks);
}
