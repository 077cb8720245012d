// The scan of a band of window rows, tile by tile, in two phases. While many windows live, stages run in
// place on runs of neighbouring windows. Once the runs are mostly dead lanes, the survivors move into
// patches.

class Scanner {
 public:
  Scanner(const Cascade& cascade, bool exact_sums)
      : cascade_(cascade),
        exact_sums_(exact_sums),
        last_stage_(cascade.stages.size() - 1),
        tile_(cascade),
        patch_(cascade),
        normalisers_(Buffer<float>::zeroed(2 * kStripRows * TileShape::columns(cascade.window, 2))),
        waiting_(cascade.stages.size()) {}

  void scan(GreyView image, Band& band) {
    band_ = &band;
    if (band.step == 2) {
      scan_band<2>(image, band);
    } else {
      scan_band<1>(image, band);
    }
  }

 private:
  static constexpr int kStripRows = 8;
  static constexpr uint64_t kAllLanes = (uint64_t{1} << kLanes16) - 1;

  /// kLanes16 neighbouring windows, from `place` on.
  struct Run {
    int32_t place;
    uint32_t live;
  };
  struct Survivor {
    int32_t place;
    float normaliser;
  };

  /// The windows of one patch, by rising stage.
  struct Group {
    int size;
    int32_t bytes[kLanes16];
    float normalisers[kLanes16];
    size_t stages[kLanes16];
  };
  /// Where each lane's window lies: at `first` plus half of its entry in `bytes`, since integrals take two
  /// bytes.
  struct Places {
    int first;
    const int32_t* bytes;
  };
  static constexpr int32_t kNeighbours[] = {0,  2,  4,  6,  8,  10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30,
                                            32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54, 56, 58, 60, 62};

  template <int Step>
  void scan_band(GreyView image, const Band& band) {
    std::fill_n(skips_first_, band.rows, false);
    for (int first = 0; first < band.columns; first += TileShape::kWindowsPerRow) {
      windows_ = {first * Step, band.top, std::min(TileShape::kWindowsPerRow, band.columns - first),
                  band.rows};
      tile_.fill<Step>(image, band.level.size, windows_);
      for (int row = 0; row < band.rows; row += kStripRows)
        scan_strip<Step>(row, std::min(row + kStripRows, band.rows));
      finish_in_patches();
    }
  }

  template <int Step>
  void scan_strip(int first_row, int end_row) {
    const Program& program = cascade_.in_tile[Step - 1];
    const int per_row = Step * tile_.layout().per_row;
    strip_place_ = first_row * per_row;
    Run* end = runs_;
    for (int row = first_row; row < end_row; ++row) end = start_row<Step>(row, row * per_row, end);
    // start_row has run the first stage. If that is also the last, it runs again, to record its hits.
    for (size_t stage = std::min<size_t>(1, last_stage_); stage <= last_stage_ && end != runs_; ++stage) {
      int live = 0;
      end = drop_dead_runs(end, live);
      if (3 * live < (end - runs_) * kLanes16) end = compact_runs(end);
      if (patches_are_cheaper(stage, end - runs_, live)) return hand_over(stage, end);
      count_features(stage, live);
      run_in_place(program, stage, stage == last_stage_, runs_, end);
    }
  }

  /// Appends the row's runs at `first`, after the contrast test and the first stage.
  template <int Step>
  Run* start_row(int row, int place, Run* first) {
    if (cascade_.is_haar()) tile_.advance_moments<Step>(row * Step);
    Run* end = first;
    for (int x = 0; x < windows_.width; x += kLanes16) {
      uint32_t live = static_cast<uint32_t>(kAllLanes >> std::max(0, x + kLanes16 - windows_.width));
      if (cascade_.is_haar()) live &= tile_.normalise<Step>(x, normalisers_at(place + x));
      *end = {place + x, live};
      end += live != 0;
    }
    uint32_t entered[TileShape::kWindowsPerRow / kLanes16];
    for (Run* run = first; run != end; ++run) entered[run - first] = run->live;
    run_in_place(cascade_.in_tile[Step - 1], 0, false, first, end);
    int entered_count = 0, skips = 0;
    for (Run* run = first; run != end; ++run) entered_count += __builtin_popcount(entered[run - first]);
    if (cascade_.skips_after_reject) {
      int skipped_place = skips_first_[row] ? place : -1;
      for (Run* run = first; run != end; ++run) {
        const uint64_t skipped =
            skipped_lanes(entered[run - first] & ~run->live, skipped_place == run->place);
        run->live &= ~static_cast<uint32_t>(skipped);
        skips += __builtin_popcountll(skipped & entered[run - first]);
        skipped_place = skipped >> kLanes16 ? run->place + kLanes16 : -1;
      }
      skips_first_[row] = skipped_place == place + TileShape::kWindowsPerRow;
    }
    band_->cost.windows += windows_.width - skips;
    band_->cost.features += (entered_count - skips) * int64_t{cascade_.in_patch.stages[0].op_count};
    return end;
  }

  /// A rejection skips the next window, whose own rejection then never happens. So in each stretch of
  /// rejections every second one counts, from the first. An addition's carry tells the stretches that start
  /// on even lanes.
  static uint64_t skipped_lanes(uint64_t rejected, uint64_t skips_first) {
    constexpr uint64_t even = 0x5555555555555555;
    rejected &= ~skips_first;
    const uint64_t from_even = rejected & ~(rejected + (rejected & ~(rejected << 1) & even));
    return ((from_even & even) | (rejected & ~from_even & ~even)) << 1 | skips_first;
  }

  Run* drop_dead_runs(const Run* end, int& live_count) {
    Run* out = runs_;
    int count = 0;
    for (const Run* run = runs_; run != end; ++run) {
      const Run next = *run;
      *out = next;
      out += next.live != 0;
      count += __builtin_popcount(next.live);
    }
    live_count = count;
    return out;
  }

  /// Starts each run at its first live window, and lets it take over what it then reaches of the next.
  Run* compact_runs(const Run* end) {
    Run* out = runs_ - 1;
    int place = -kLanes16;
    uint32_t live = 0;
    for (const Run* run = runs_; run != end; ++run) {
      const Run next = *run;
      const int gap = std::min(next.place - place, kLanes16);
      const uint64_t shifted = uint64_t{next.live} << gap, rest = shifted & ~kAllLanes;
      live |= static_cast<uint32_t>(shifted & kAllLanes);
      *out = {place, live};
      // These are masks because a branch here could not be predicted.
      const int opens = -(rest != 0), lead = __builtin_ctzll(rest | uint64_t{1} << 63);
      place ^= (place ^ (next.place + lead - gap)) & opens;
      live = (live & ~opens) | static_cast<uint32_t>(rest >> lead);
      out -= opens;
    }
    *out = {place, live};
    return out + 1;
  }

  /// The work of one stage on one vector, in the time that a patch takes to copy one vector.
  int stage_cost(size_t stage) const {
    return static_cast<int>(cascade_.in_patch.stages[stage].op_count) * (cascade_.is_haar() ? 6 : 14);
  }

  /// Whether the dead lanes of `vectors` would waste more time in `stage` than copying the live ones takes.
  bool patches_are_cheaper(size_t stage, int64_t vectors, int64_t live) const {
    return (vectors * kLanes16 - live) * stage_cost(stage) > live * patch_.vectors();
  }

  void count_features(size_t stage, int64_t windows) {
    if (stage > 0) band_->cost.features += windows * cascade_.in_patch.stages[stage].op_count;
  }

  float* normalisers_at(int place) const { return normalisers_.data() + (place - strip_place_); }

  void run_in_place(const Program& program, size_t stage, bool records, Run* run, Run* end) {
    if (cascade_.is_haar()) {
      run = run_vectors<true, 2>(program, stage, records, run, end);
      run_vectors<true, 1>(program, stage, records, run, end);
    } else {
      run_vectors<false, 1>(program, stage, records, run, end);
    }
  }

  /// Takes `Count` runs at a time, and returns the first that is left over.
  template <bool Haar, int Count>
  __attribute__((noinline)) Run* run_vectors(const Program& program, size_t stage, bool records, Run* runs,
                                             Run* end) {
    const CompiledStage compiled = program.stages[stage];
    StageRun<Haar, Count, sizeof(uint16_t)> vectors{
        program, program.ops.data(), cascade_.subsets.data(), {}, {}, {}};
    const uint16_t* integrals = tile_.integrals();
    for (; end - runs >= Count; runs += Count) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) {
        vectors.corners[i] = {reinterpret_cast<const char*>(integrals + runs[i].place)};
        if constexpr (Haar) vectors.normalisers[i] = load_halves(normalisers_at(runs[i].place));
      }
      vectors.run(compiled);
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) {
        runs[i].live = passing_lanes(stage, compiled.doubt, records, vectors.totals[i], runs[i].live,
                                     {runs[i].place, kNeighbours});
      }
    }
    return runs;
  }

  /// Which of the `live` lanes pass the stage. With `records`, those are added to the hits.
  MIEN_INLINE uint32_t passing_lanes(size_t stage, int32_t doubt, bool records, Halves<I32> totals,
                                     uint32_t live, Places places) {
    live &= ~sign_bits(high_words(totals));
    const bool doubtful = doubt && live & sign_bits(high_words({totals.even - doubt, totals.odd - doubt}));
    if (__builtin_expect(!doubtful && !records, 1)) return live;
    int32_t lanes[2][kLanes32];
    store(lanes[0], totals.even);
    store(lanes[1], totals.odd);
    return decide_each(stage, records, lanes, live, places);
  }

  /// The slow path, lane by lane: settles totals that are too near the threshold, and records hits.
  __attribute__((noinline)) uint32_t decide_each(size_t stage, bool records,
                                                 const int32_t (&totals)[2][kLanes32], uint32_t live,
                                                 Places places) {
    const CompiledStage& compiled = cascade_.in_patch.stages[stage];
    const CascadeModel::Stage& exact = cascade_.stages[stage];
    for (uint32_t rest = live; rest; rest &= rest - 1) {
      const int lane = __builtin_ctz(rest), place = places.first + places.bytes[lane] / 2;
      const int32_t total = totals[lane % 2][lane / 2];
      double sum = (total - compiled.bias) * compiled.unit;
      if (total < compiled.doubt || (records && exact_sums_)) {
        sum = tile_.window(place).stage_sum(exact);
        if (sum < exact.threshold) {
          live &= ~(1u << lane);
          continue;
        }
      }
      if (!records) continue;
      const Corner in_tile = tile_.origin(place), origin{windows_.x + in_tile.x, windows_.y + in_tile.y};
      band_->hits.push_back({band_->level.to_image(origin.x, origin.y), sum, band_->level.scale, origin});
    }
    return live;
  }

  /// Queues the live windows to go on in patches.
  void hand_over(size_t stage, const Run* end) {
    for (const Run* run = runs_; run != end; ++run) {
      for (uint32_t rest = run->live; rest; rest &= rest - 1) {
        const int place = run->place + __builtin_ctz(rest);
        wait_for(stage, {place, *normalisers_at(place)});
      }
    }
  }

  void wait_for(size_t stage, Survivor survivor) {
    waiting_[stage].push_back(survivor);
    ++waiting_count_;
  }

  /// Fills each patch from the earliest stages that have windows waiting.
  void finish_in_patches() {
    for (size_t earliest = 0; waiting_count_;) {
      Group group{};
      for (size_t stage = earliest; group.size < kLanes16 && waiting_count_;) {
        if (waiting_[stage].empty()) {
          ++stage;
          continue;
        }
        group.bytes[group.size] = 2 * waiting_[stage].back().place;
        group.normalisers[group.size] = waiting_[stage].back().normaliser;
        group.stages[group.size++] = stage;
        waiting_[stage].pop_back();
        --waiting_count_;
      }
      earliest = group.stages[0];
      cascade_.is_haar() ? run_patch<true>(group) : run_patch<false>(group);
    }
  }

  template <bool Haar>
  void run_patch(const Group& group) {
    patch_.fill(tile_, group.bytes);
    const Program& program = cascade_.in_patch;
    StageRun<Haar, 1, Patch::kScale> vector{program,
                                            program.ops.data(),
                                            cascade_.subsets.data(),
                                            {patch_.corners()},
                                            {load_halves(group.normalisers)},
                                            {}};
    uint32_t live = 0;
    int joined = 0;
    for (size_t stage = group.stages[0]; stage <= last_stage_; ++stage) {
      while (joined < group.size && group.stages[joined] == stage) live |= 1u << joined++;
      if (joined == group.size && !live) return;
      if (joined == group.size && waiting_count_ && stage > group.stages[0] &&
          patches_are_cheaper(stage, 1, __builtin_popcount(live))) {
        for (; live; live &= live - 1) {
          const int lane = __builtin_ctz(live);
          wait_for(stage, {group.bytes[lane] / 2, group.normalisers[lane]});
        }
        return;
      }
      if (!live) continue;
      count_features(stage, __builtin_popcount(live));
      vector.run(program.stages[stage]);
      live = passing_lanes(stage, program.stages[stage].doubt, stage == last_stage_, vector.totals[0], live,
                           {0, group.bytes});
    }
  }

  const Cascade& cascade_;
  const bool exact_sums_;
  const size_t last_stage_;
  Tile tile_;
  Patch patch_;
  Buffer<float> normalisers_;                   ///< Of the strip, by place.
  std::vector<std::vector<Survivor>> waiting_;  ///< By the stage that they have yet to pass.
  size_t waiting_count_ = 0;
  /// With a spare in front for compact_runs.
  Run run_storage_[kStripRows * TileShape::kWindowsPerRow / kLanes16 + 1];
  Run* const runs_ = run_storage_ + 1;
  bool skips_first_[TileShape::kOriginRows];  ///< Per row, a skip carried over from the tile to the left.
  Band* band_ = nullptr;
  Rect windows_;
  int strip_place_ = 0;
};

inline void scan_bands(const Cascade& cascade, GreyView image, Span<Band> bands, bool exact_sums,
                       TaskQueue& queue) {
  Scanner scanner(cascade, exact_sums);
  for (size_t index; queue.take(index);) scanner.scan(image, bands[index]);
}
