/// Per lane, whether the LBP code is in the 256-bit `subset`.
MIEN_INLINE I16 in_subset(const I16 (&below)[8], const uint8_t* subset) {
  // An average shifts right and sets the top bit. The masks are the complement of the code.
  const U16 low = average(average(U16(below[7]) << 15, U16(below[6])), U16(below[5]));
  const U16 middle =
      average(average(average(U16(below[4]) << 15, U16(below[3])), U16(below[2])), U16(below[1]));
  if constexpr (kHasByteShuffle) {
    // A lane's upper byte looks up entry 0, which is no bit at all.
    constexpr uint8_t kBits[16] = {0, 128, 64, 32, 16, 8, 4, 2, 1};
    const U8 byte = U8(~middle >> 12);
    const U8 first = shuffle_bytes(splat_block(subset), byte),
             second = shuffle_bytes(splat_block(subset + 16), byte);
    const I16 bit = I16(shuffle_bytes(splat_block(kBits), U8((low >> 13) + 1)));
    return (((I16(first) & below[0]) | (I16(second) & ~below[0])) & bit) == bit;
  } else {
    const U16 byte = ~average(middle, U16(below[0])) >> 11;
    U16 bits = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes16; ++lane) bits[lane] = subset[byte[lane]];
    bits = below[5] ? bits : bits >> 4;
    bits = below[6] ? bits : bits >> 2;
    bits = below[7] ? bits : bits >> 1;
    return I16(bits << 15) >> 15;
  }
}

/// Runs a stage on `Count` vectors of windows at once, which share the loads of offsets and thresholds.
template <bool Haar, int Count, int Scale>
struct StageRun {
  const Program& program;
  const Op* ops;
  const uint32_t* subsets;
  Corners<Scale> corners[Count];
  Halves<F32> normalisers[Count];
  Halves<I32> totals[Count];

  MIEN_INLINE void run(const CompiledStage& stage) {
    for (auto& total : totals) total = {splat<I32>(stage.start), splat<I32>(stage.start)};
    const Op *op = ops + stage.first_op, *end = op + stage.op_count;
    if (stage.stumps) {
      run_ops<true>(op, end, nullptr);
    } else {
      Halves<I32> reached[kMaxTreeNodes + 1][Count];
      for (auto& root : reached[0]) root = {~I32{}, ~I32{}};
      run_ops<false>(op, end, reached);
    }
  }

 private:
  using Reached = Halves<I32> (*)[Count];

  template <bool Stumps>
  MIEN_INLINE void run_ops(const Op* op, const Op* end, Reached reached) {
    if constexpr (Haar) {
      while (op != end) {
        op = run_pattern<Pattern::edge, Stumps>(op, end, reached);
        op = run_pattern<Pattern::nested, Stumps>(op, end, reached);
        op = run_pattern<Pattern::checker, Stumps>(op, end, reached);
        op = run_pattern<Pattern::wide_haar, Stumps>(op, end, reached);
      }
    } else {
      while (op != end) {
        op = run_pattern<Pattern::lbp, Stumps>(op, end, reached);
        op = run_pattern<Pattern::wide_lbp, Stumps>(op, end, reached);
      }
    }
  }

  template <Pattern Kind, bool Stumps>
  MIEN_INLINE const Op* run_pattern(const Op* op, const Op* end, Reached reached) {
    for (; op != end && op->pattern == Kind; ++op) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) {
        Halves<I32> left = goes_left<Kind>(*op, i);
        if constexpr (!Stumps) {
          const Halves<I32> here = reached[op->node][i];
          left = {left.even & here.even, left.odd & here.odd};
          reached[op->left][i] = left;
          reached[op->right][i] = {left.even ^ here.even, left.odd ^ here.odd};
        }
        totals[i].even += left.even & op->gain;
        totals[i].odd += left.odd & op->gain;
      }
    }
    return op;
  }

  template <Pattern Kind>
  MIEN_INLINE Halves<I32> goes_left(const Op& op, int i) const {
    if constexpr (Kind == Pattern::lbp || Kind == Pattern::wide_lbp) {
      I16 below[8];
      compare_lbp_cells<Kind>(program, op, corners[i], below);
      return widen(in_subset(below, reinterpret_cast<const uint8_t*>(subsets + op.subset)));
    } else {
      const Halves<F32> value = haar_value<Kind>(program, op, corners[i]);
      return {value.even * normalisers[i].even < op.threshold, value.odd * normalisers[i].odd < op.threshold};
    }
  }
};
