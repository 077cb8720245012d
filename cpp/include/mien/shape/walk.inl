/// Takes some trees of a forest down to their leaves, a tree to a lane and a depth at a time.
class TreeWalk {
 public:
  /// A step down a tree depends on the step before it, so several vectors of trees are walked together to
  /// keep the processor busy.
  static constexpr int kTrees = 128;

  /// `pixels` must be readable up to a multiple of kPageBytes.
  TreeWalk(const Forest& level, int first, int count, const uint8_t* pixels)
      : nodes_((1 << level.depth) - 1),
        splits_(level.splits + first / SplitLanes::kTrees * nodes_),
        ahead_(reinterpret_cast<const char*>(splits_) +
               kTrees / SplitLanes::kTrees * nodes_ * sizeof(SplitLanes)),
        count_(round_up(count, kLanes16)),
        pixels_(pixels),
        pool_size_(static_cast<int>(level.pool.anchors.size())) {
    std::fill_n(places_, kTrees, 0);
    for (int depth = 0; depth < level.depth; ++depth) {
      switch (depth) {
        case 0:
          descend<0>(0);
          break;
        case 1:
          descend<1>(1);
          break;
        case 2:
          descend<2>(2);
          break;
        case 3:
          descend<3>(3);
          break;
        default:
          descend<4>(depth);
      }
    }
  }

  const int16_t* leaves() const { return places_; }

 private:
  struct Splits {
    I16 first, second, threshold;
  };

  static MIEN_INLINE Splits choose(I16 mask, Splits set, Splits clear) {
    return {select(mask, set.first, clear.first), select(mask, set.second, clear.second),
            select(mask, set.threshold, clear.threshold)};
  }

  /// Each lane's own split, out of 2^Bits neighbouring nodes.
  template <int Bits>
  static MIEN_INLINE Splits pick(const SplitLanes* nodes, int lane, I16 place) {
    if constexpr (Bits == 0) {
      return {load<I16>(nodes->first + lane), load<I16>(nodes->second + lane),
              load<I16>(nodes->threshold + lane)};
    } else {
      return choose(I16(U16(place) << (16 - Bits)) >> 15,
                    pick<Bits - 1>(nodes + (1 << (Bits - 1)), lane, place),
                    pick<Bits - 1>(nodes, lane, place));
    }
  }

  template <int Bits>
  void descend(int depth) {
    for (unsigned tree = 0; tree < count_; tree += kLanes16) {
      const SplitLanes* nodes = splits_ + tree / SplitLanes::kTrees * nodes_ + (1 << depth) - 1;
      const int lane = tree % SplitLanes::kTrees;
      const I16 place = load<I16>(places_ + tree);
      // Each vector fetches its share of the nodes that the next walk will start on.
      for (int at = 0; at < 3 * kBytes << Bits; at += 64) __builtin_prefetch(ahead_ + at);
      ahead_ += 3 * kBytes << Bits;
      Splits own = pick<Bits>(nodes, lane, place);
      for (int16_t group = 1; Bits == 4 && group < 1 << (depth - Bits); ++group) {
        own = choose(place >> Bits == group, pick<Bits>(nodes + (group << Bits), lane, place), own);
      }
      store(places_ + tree, 2 * place + 1 + (differences(U16(own.first), U16(own.second)) > own.threshold));
    }
  }

  /// Looks both pixels up in one vector of bytes, 128 pixels of the pool at a time.
  MIEN_INLINE I16 differences(U16 first, U16 second) const {
    if constexpr (kHasByteShuffle) {
      if (pool_size_ <= 64 * kBytes) {
        U8 pages = U8(first >> 7 | (second >> 7) << 8);
        const PageLookup lookup(U8((first & 127) | (second & 127) << 8));
        U8 found = lookup(pixels_);
        for (int start = kPageBytes; start < pool_size_; start += kPageBytes) {
          pages -= 1;
          found = pages == 0 ? lookup(pixels_ + start) : found;
        }
        return I16(U16(found) & 255) - I16(U16(found) >> 8);
      }
    }
    I16 found = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes16; ++lane) found[lane] = pixels_[first[lane]] - pixels_[second[lane]];
    return found;
  }

  const int nodes_;
  const SplitLanes* const splits_;
  const char* ahead_;
  const unsigned count_;
  const uint8_t* const pixels_;
  const int pool_size_;
  alignas(kBytes) int16_t places_[kTrees];  ///< Each tree's node, counted from the left of its depth.
};
