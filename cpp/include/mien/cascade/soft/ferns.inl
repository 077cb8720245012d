/// Offsets count units of `Unit` bytes. Only the first `Lanes` lanes matter.
template <ptrdiff_t Unit, int Lanes>
MIEN_INLINE I8 difference_of(PlacedTest test, const uint8_t* cells) {
  return I8(load_first<Lanes>(cells + Unit * test.a) - load_first<Lanes>(cells + Unit * test.b));
}

MIEN_INLINE I8 threshold_of(PlacedTest test) { return I8(splat<U32>(test.thresholds)); }

/// The leaf that each lane reaches.
template <ptrdiff_t Unit, int Lanes = kBytes>
MIEN_INLINE U8 walk_fern(const PlacedTest* tests, const uint8_t* cells) {
  U8 leaf = {};
#pragma GCC unroll 4
  for (int level = 0; level < kFernDepth; ++level) {
    const I8 difference = difference_of<Unit, Lanes>(tests[level], cells),
             threshold = threshold_of(tests[level]);
    if constexpr (kBytes == 64) {
      leaf = difference > threshold ? leaf + splat<U8>(kFernLeaves >> (level + 1)) : leaf;
    } else {
      // A true comparison is -1, so this doubles the leaf's number and adds the answer.
      leaf += leaf - U8(difference > threshold);
    }
  }
  return leaf;
}

/// A 16-bit sum for each byte lane, without unpacking the bytes. `both` adds pairs of lanes as 16-bit words,
/// and `odd` adds their upper bytes alone, so the sums of the even lanes are a difference of the two. Sums
/// wrap.
struct LeafSums {
  MIEN_INLINE LeafSums() : both{}, odd{} {}

  MIEN_INLINE void add(const uint8_t* leaves, U8 reached) {
    const U16 values = U16(shuffle_bytes(splat_block(leaves), reached));
    both += values, odd += values >> 8;
  }
  MIEN_INLINE U16 even() const { return both - (odd << 8); }

  U16 both, odd;
};
