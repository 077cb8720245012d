// One feature, for a vector of windows. Corners are 16-bit lanes; values and totals are 32 bits wide, so each
// is a pair of vectors: the even lanes and the odd lanes.

template <class V>
struct Halves {
  V even, odd;
};

/// Reads the corners of kLanes16 windows. An offset counts `Scale` bytes.
template <int Scale>
struct Corners {
  const char* origin;
  MIEN_INLINE U16 operator[](ptrdiff_t offset) const { return load<U16>(origin + offset * Scale); }
};

MIEN_INLINE Halves<F32> load_halves(const float* values) {
  const F32 low = load<F32>(values), high = load<F32>(values + kLanes32);
  return {permute<EverySecond<0>>(low, high), permute<EverySecond<1>>(low, high)};
}

MIEN_INLINE I16 high_words(Halves<I32> value) {
  return I16(U32(value.even) >> 16 | (U32(value.odd) & 0xFFFF0000));
}

MIEN_INLINE Halves<I32> widen(I16 value) {
  if constexpr (MIEN_X86) return {multiply_pairs(value, I16(splat<I32>(1))), I32(value) >> 16};
  return {I32(U32(value) << 16) >> 16, I32(value) >> 16};
}

MIEN_INLINE Halves<F32> to_float(Halves<I32> value) {
  return {__builtin_convertvector(value.even, F32), __builtin_convertvector(value.odd, F32)};
}

template <int Scale>
MIEN_INLINE Halves<I32> term_sum(const FeatureOps& program, const Term& term, Corners<Scale> at) {
  const Cut* cut = &program.cuts[term.first_cut];
  U16 before = at[cut->to] - at[cut->from];
  U32 both = {}, odd = {};
  for (const Cut* end = cut + term.cut_count; ++cut != end;) {
    const U16 after = at[cut->to] - at[cut->from];
    both += U32(after - before);
    odd += U32(after - before) >> 16;
    before = after;
  }
  return {I32(both - (odd << 16)), I32(odd)};
}

template <Pattern Kind, int Scale>
MIEN_INLINE Halves<F32> haar_value(const FeatureOps& program, const Op& op, Corners<Scale> at) {
  const int32_t* c = op.c;
  if constexpr (Kind == Pattern::wide_haar) {
    Halves<F32> value = {};
    for (int i = 0; i < op.factor; ++i) {
      const Term& term = program.terms[c[0] + i];
      const Halves<F32> sum = to_float(term_sum(program, term, at));
      value = {value.even + term.weight * sum.even, value.odd + term.weight * sum.odd};
    }
    return value;
  }
  U16 value;
  if constexpr (Kind == Pattern::edge) {
    const U16 shared = at[c[4]] - at[c[5]];
    value = at[c[0]] + at[c[1]] - at[c[2]] - at[c[3]] + shared + shared;
  } else if constexpr (Kind == Pattern::nested) {
    const U16 inner = at[c[4]] - at[c[5]] - at[c[6]] + at[c[7]];
    value = U16(splat<I32>(op.factor)) * inner - at[c[0]] + at[c[1]] + at[c[2]] - at[c[3]];
  } else {
    const U16 centre = at[c[8]], half = centre + centre - at[c[4]] - at[c[5]] - at[c[6]] - at[c[7]];
    value = U16(splat<I32>(op.factor)) * (at[c[0]] + at[c[1]] + at[c[2]] + at[c[3]] + half + half);
  }
  return to_float(widen(I16(value)));
}

/// Per lane, whether the cell at `place` is below the centre, for each place of kLbpRing.
template <Pattern Kind, int Scale>
MIEN_INLINE void compare_lbp_cells(const FeatureOps& program, const Op& op, Corners<Scale> at,
                                   I16 (&below)[8]) {
  if constexpr (Kind == Pattern::wide_lbp) {
    const Term* cells = &program.terms[op.c[0]];
    const Halves<I32> centre = term_sum(program, cells[4], at);
    for (int bit = 0; bit < 8; ++bit) {
      const Halves<I32> cell = term_sum(program, cells[3 * kLbpRing[bit].y + kLbpRing[bit].x], at);
      below[bit] = high_words({cell.even < centre.even, cell.odd < centre.odd});
    }
  } else {
    U16 across[4][3];
#pragma GCC unroll 4
    for (int y = 0; y < 4; ++y) {
      const Corners<Scale> row{at.origin + ptrdiff_t{op.c[y]} * Scale};
      const U16 a = row[op.c[4]], b = row[op.c[5]], c = row[op.c[6]], d = row[op.c[7]];
      across[y][0] = pinned(b - a);
      across[y][1] = pinned(c - b);
      across[y][2] = pinned(d - c);
    }
    const I16 centre = I16(across[2][1] - across[1][1]);
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; ++bit) {
      const Corner place = kLbpRing[bit];
      below[bit] = I16(across[place.y + 1][place.x] - across[place.y][place.x]) < centre;
    }
  }
}
