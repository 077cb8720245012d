// The compiler's vector types at this target's width, and the only intrinsics in the engine.
// A "block" is 16 bytes of a vector: x86 shuffles and packs never cross one.

inline constexpr int kBytes = MIEN_VECTOR_BYTES;
inline constexpr int kBlocks = kBytes / 16;
inline constexpr int kLanes16 = kBytes / 2;
inline constexpr int kLanes32 = kBytes / 4;
inline constexpr bool kHasByteShuffle = !MIEN_X86 || kBytes > 16;

using U8 = uint8_t __attribute__((vector_size(kBytes)));
using I8 = int8_t __attribute__((vector_size(kBytes)));
using U16 = uint16_t __attribute__((vector_size(kBytes)));
using I16 = int16_t __attribute__((vector_size(kBytes)));
using U32 = uint32_t __attribute__((vector_size(kBytes)));
using I32 = int32_t __attribute__((vector_size(kBytes)));
using U64 = uint64_t __attribute__((vector_size(kBytes)));
using F32 = float __attribute__((vector_size(kBytes)));
using F64 = double __attribute__((vector_size(kBytes)));
using HalfU8 = uint8_t __attribute__((vector_size(kBytes / 2)));
using HalfI32 = int32_t __attribute__((vector_size(kBytes / 2)));
using HalfF32 = float __attribute__((vector_size(kBytes / 2)));

template <class V>
using LaneOf = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
inline constexpr int kLanes = sizeof(V) / sizeof(LaneOf<V>);

template <class V>
MIEN_INLINE V load(const void* source) {
  V value;
  std::memcpy(&value, source, sizeof(V));
  return value;
}

template <class V>
MIEN_INLINE void store(void* destination, V value) {
  std::memcpy(destination, &value, sizeof(V));
}

template <class V>
MIEN_INLINE V splat(LaneOf<V> value) {
  return value - V{};
}

/// Stops the compiler from regrouping the sums that `value` is part of, which would lose their shared terms.
template <class V>
MIEN_INLINE V pinned(V value) {
#if MIEN_X86
  asm("" : "+v"(value));
#else
  asm("" : "+w"(value));
#endif
  return value;
}

template <class Pattern, class V, int... Lane>
MIEN_INLINE V permute_lanes(V a, V b, std::integer_sequence<int, Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::source(Lane, sizeof...(Lane))...);
#else
  return __builtin_shuffle(a, b, decltype(a == b){Pattern::source(Lane, sizeof...(Lane))...});
#endif
}

/// Lane i of the result is lane Pattern::source(i, lanes) of `a` followed by `b`.
template <class Pattern, class V>
MIEN_INLINE V permute(V a, V b) {
  return permute_lanes<Pattern>(a, b, std::make_integer_sequence<int, kLanes<V>>{});
}

template <int First>
struct EverySecond {
  static constexpr int source(int lane, int) { return 2 * lane + First; }
};

template <int Half>
struct ZipInBlocks {
  static constexpr int source(int lane, int lanes) {
    const int per_block = lanes / kBlocks, within = lane % per_block;
    return lane - within + Half * per_block / 2 + within / 2 + within % 2 * lanes;
  }
};

/// Alternates the lanes of the lower (Half = 0) or upper half of each block of `a` and `b`.
template <int Half, class V>
MIEN_INLINE V zip(V a, V b) {
  return permute<ZipInBlocks<Half>>(a, b);
}

template <class V, int... Lane>
MIEN_INLINE V gather_lanes(const char* base, const int32_t* offsets, std::integer_sequence<int, Lane...>) {
  return V{load<LaneOf<V>>(base + offsets[Lane])...};
}

/// Reads each lane from its own byte offset. Plain loads beat the gather instructions on most processors.
template <class V>
MIEN_INLINE V gather(const void* base, const int32_t* offsets) {
  return gather_lanes<V>(static_cast<const char*>(base), offsets,
                         std::make_integer_sequence<int, kLanes<V>>{});
}

#if MIEN_X86

#if MIEN_VECTOR_BYTES == 64
#define MIEN_OP(name) _mm512_##name
// GCC 12 warns about the undefined source operand inside its own unmasked AVX-512 intrinsics.
#define MIEN_MASKED(name, ...) _mm512_maskz_##name(-1, __VA_ARGS__)
using Raw = __m512i;
using HalfRaw = __m256i;
#elif MIEN_VECTOR_BYTES == 32
#define MIEN_OP(name) _mm256_##name
#define MIEN_MASKED(name, ...) _mm256_##name(__VA_ARGS__)
using Raw = __m256i;
using HalfRaw = __m128i;
#else
#define MIEN_OP(name) _mm_##name
#define MIEN_MASKED(name, ...) _mm_##name(__VA_ARGS__)
using Raw = __m128i;
#endif

/// The sum of each two neighbouring products.
MIEN_INLINE I32 multiply_pairs(I16 a, I16 b) { return I32(MIEN_OP(madd_epi16)(Raw(a), Raw(b))); }

/// (a + b + 1) / 2 without overflow.
MIEN_INLINE U16 average(U16 a, U16 b) { return U16(MIEN_OP(avg_epu16)(Raw(a), Raw(b))); }

MIEN_INLINE U8 average(U8 a, U8 b) { return U8(MIEN_OP(avg_epu8)(Raw(a), Raw(b))); }

MIEN_INLINE U8 add_saturated(U8 a, U8 b) { return U8(MIEN_OP(adds_epu8)(Raw(a), Raw(b))); }
MIEN_INLINE U8 subtract_saturated(U8 a, U8 b) { return U8(MIEN_OP(subs_epu8)(Raw(a), Raw(b))); }

/// a * b / 65536
MIEN_INLINE U16 multiply_high(U16 a, U16 b) { return U16(MIEN_OP(mulhi_epu16)(Raw(a), Raw(b))); }

/// Packs values of 0-255. Each block of the result holds that block of a, then of b, c and d.
MIEN_INLINE U8 pack_bytes(I32 a, I32 b, I32 c, I32 d) {
  return U8(
      MIEN_OP(packus_epi16)(MIEN_OP(packs_epi32)(Raw(a), Raw(b)), MIEN_OP(packs_epi32)(Raw(c), Raw(d))));
}

/// Packs values of 0-255. Each block of the result holds that block of a, then of b.
MIEN_INLINE U8 pack_bytes(U16 a, U16 b) { return U8(MIEN_OP(packus_epi16)(Raw(a), Raw(b))); }

MIEN_INLINE F64 square_root(F64 value) { return MIEN_MASKED(sqrt_pd, value); }

/// NaN becomes `low`.
MIEN_INLINE F64 clamp(F64 value, F64 low, F64 high) {
  return MIEN_MASKED(min_pd, MIEN_MASKED(max_pd, value, low), high);
}

MIEN_INLINE F32 clamp(F32 value, F32 low, F32 high) {
  return MIEN_MASKED(min_ps, MIEN_MASKED(max_ps, value, low), high);
}

/// Bit i is the sign of lane i. Cast a comparison first: Clang may give it lanes of `char` or `long`.
MIEN_INLINE uint32_t sign_bits(I16 value) {
#if MIEN_VECTOR_BYTES == 64
  return _mm512_movepi16_mask(Raw(value));
#elif MIEN_VECTOR_BYTES == 32
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(Raw(value)), _mm256_extracti128_si256(Raw(value), 1)));
#else
  return _mm_movemask_epi8(_mm_packs_epi16(Raw(value), Raw{}));
#endif
}

MIEN_INLINE uint64_t sign_bits(I8 value) {
#if MIEN_VECTOR_BYTES == 64
  return _mm512_movepi8_mask(Raw(value));
#else
  return static_cast<uint32_t>(MIEN_OP(movemask_epi8)(Raw(value)));
#endif
}

/// Bit i is whether lane i of `a` is greater.
MIEN_INLINE uint64_t greater_bits(I8 a, I8 b) {
#if MIEN_VECTOR_BYTES == 64
  return _mm512_cmpgt_epi8_mask(Raw(a), Raw(b));
#else
  return sign_bits(I8(a > b));
#endif
}

MIEN_INLINE uint32_t sign_bits(I32 value) {
#if MIEN_VECTOR_BYTES == 64
  return _mm512_movepi32_mask(Raw(value));
#else
  return MIEN_OP(movemask_ps)(F32(value));
#endif
}

#if MIEN_VECTOR_BYTES > 16

/// Looks each byte of `indices` (0-15) up in the same block of `table`.
MIEN_INLINE U8 shuffle_bytes(U8 table, U8 indices) {
  return U8(MIEN_OP(shuffle_epi8)(Raw(table), Raw(indices)));
}
MIEN_INLINE U16 load_widened(const uint8_t* source) {
  return U16(MIEN_MASKED(cvtepu8_epi16, load<HalfRaw>(source)));
}
MIEN_INLINE U32 load_byte_pairs(const uint8_t* source) {
  return U32(MIEN_MASKED(cvtepu16_epi32, load<HalfRaw>(source)));
}
MIEN_INLINE U32 load_bytes32(const uint8_t* source) {
  if constexpr (kBytes == 64) return U32(MIEN_MASKED(cvtepu8_epi32, load<__m128i>(source)));
  return U32(MIEN_MASKED(cvtepu8_epi32, _mm_cvtsi64_si128(load<int64_t>(source))));
}
MIEN_INLINE F64 to_double(HalfI32 value) { return MIEN_MASKED(cvtepi32_pd, HalfRaw(value)); }
MIEN_INLINE F64 to_double(HalfF32 value) { return MIEN_MASKED(cvtps_pd, value); }

#else

inline const bool kHasSsse3 = x86::has(x86::cpuid(1).ecx, 9);

__attribute__((cold, noinline)) inline U8 shuffle_one_by_one(U8 table, U8 indices) {
  uint8_t bytes[kBytes];
  store(bytes, indices);
  for (uint8_t& each : bytes) each = each < 128 ? table[each % 16] : 0;
  return load<U8>(bytes);
}

/// The baseline cannot count on SSSE3, so kernels that have another way test kHasByteShuffle and take it.
MIEN_INLINE U8 shuffle_bytes(U8 table, U8 indices) {
  if (!kHasSsse3) return shuffle_one_by_one(table, indices);
  asm volatile("pshufb %1, %0" : "+x"(table) : "x"(indices));
  return table;
}
MIEN_INLINE U8 load_low_half(const void* source) { return U8(U64{load<uint64_t>(source), 0}); }
MIEN_INLINE U16 load_widened(const uint8_t* source) { return U16(zip<0>(load_low_half(source), U8{})); }
MIEN_INLINE I16 load_widened(const int8_t* source) { return I16(zip<0>(U8{}, load_low_half(source))) >> 8; }
MIEN_INLINE U32 load_byte_pairs(const uint8_t* source) {
  return U32(zip<0>(U16(load_low_half(source)), U16{}));
}
MIEN_INLINE U32 load_bytes32(const uint8_t* source) { return U32(zip<0>(load_widened(source), U16{})); }

#endif

/// How many bits are set in each lane.
MIEN_INLINE U64 count_bits(U64 value) {
#if MIEN_VECTOR_BYTES == 64
  return U64(_mm512_popcnt_epi64(Raw(value)));
#elif MIEN_VECTOR_BYTES == 32
  const U8 table = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4,
                    0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  const U8 counts = shuffle_bytes(table, U8(value) & 15) + shuffle_bytes(table, U8(value >> 4) & 15);
  return U64(_mm256_sad_epu8(Raw(counts), Raw{}));
#else
  value -= value >> 1 & 0x5555555555555555;
  value = (value & 0x3333333333333333) + (value >> 2 & 0x3333333333333333);
  return U64(_mm_sad_epu8(Raw(U8(value + (value >> 4)) & 15), Raw{}));
#endif
}

#undef MIEN_OP
#undef MIEN_MASKED

#else  // NEON

MIEN_INLINE I32 multiply_pairs(I16 a, I16 b) {
  const int16x8_t x = int16x8_t(a), y = int16x8_t(b);
  return I32(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}
MIEN_INLINE U16 average(U16 a, U16 b) { return U16(vrhaddq_u16(uint16x8_t(a), uint16x8_t(b))); }
MIEN_INLINE U8 average(U8 a, U8 b) { return U8(vrhaddq_u8(uint8x16_t(a), uint8x16_t(b))); }
MIEN_INLINE U8 add_saturated(U8 a, U8 b) { return U8(vqaddq_u8(uint8x16_t(a), uint8x16_t(b))); }
MIEN_INLINE U8 subtract_saturated(U8 a, U8 b) { return U8(vqsubq_u8(uint8x16_t(a), uint8x16_t(b))); }
MIEN_INLINE U16 multiply_high(U16 a, U16 b) {
  const uint16x8_t x = uint16x8_t(a), y = uint16x8_t(b);
  return permute<EverySecond<1>>(U16(vmull_u16(vget_low_u16(x), vget_low_u16(y))), U16(vmull_high_u16(x, y)));
}
MIEN_INLINE U64 count_bits(U64 value) {
  return U64(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vcntq_u8(uint8x16_t(value))))));
}
MIEN_INLINE uint64_t sign_bits(I8 value) {
  const U8 bits = U8(value >> 7) & U8{1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  return vaddvq_u16(uint16x8_t(zip<0>(bits, U8(zip<1>(U64(bits), U64(bits))))));
}
MIEN_INLINE uint64_t greater_bits(I8 a, I8 b) { return sign_bits(I8(a > b)); }
MIEN_INLINE U8 pack_bytes(I32 a, I32 b, I32 c, I32 d) {
  return permute<EverySecond<0>>(U8(permute<EverySecond<0>>(U16(a), U16(b))),
                                 U8(permute<EverySecond<0>>(U16(c), U16(d))));
}
MIEN_INLINE U8 pack_bytes(U16 a, U16 b) { return permute<EverySecond<0>>(U8(a), U8(b)); }
template <class V>
MIEN_INLINE V clamp(V value, V low, V high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}
MIEN_INLINE F64 square_root(F64 value) { return F64(vsqrtq_f64(float64x2_t(value))); }
MIEN_INLINE uint32_t sign_bits(I16 value) {
  return vaddvq_u16(uint16x8_t((value >> 15) & I16{1, 2, 4, 8, 16, 32, 64, 128}));
}
MIEN_INLINE uint32_t sign_bits(I32 value) { return vaddvq_u32(uint32x4_t((value >> 31) & I32{1, 2, 4, 8})); }
MIEN_INLINE U8 shuffle_bytes(U8 table, U8 indices) {
  return U8(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
}
MIEN_INLINE U16 load_widened(const uint8_t* source) { return U16(vmovl_u8(vld1_u8(source))); }
MIEN_INLINE U32 load_byte_pairs(const uint8_t* source) {
  return U32(vmovl_u16(vreinterpret_u16_u8(vld1_u8(source))));
}
MIEN_INLINE U32 load_bytes32(const uint8_t* source) { return U32(zip<0>(load_widened(source), U16{})); }

#endif

#if MIEN_VECTOR_BYTES == 16
template <class Half>
MIEN_INLINE F64 to_double(Half value) {
  return __builtin_convertvector(value, F64);
}
#endif

/// As shuffle_bytes, but any index of 16 or more gives zero.
MIEN_INLINE U8 look_up_or_zero(U8 table, U8 indices) {
  return shuffle_bytes(table, MIEN_X86 ? add_saturated(indices, splat<U8>(112)) : indices);
}

/// The sum of each two neighbouring products. Each two weights may add up to 127.
MIEN_INLINE U16 multiply_pairs(U8 values, U8 weights) {
#if MIEN_VECTOR_BYTES == 64
  return U16(_mm512_maddubs_epi16(Raw(values), Raw(weights)));
#elif MIEN_VECTOR_BYTES == 32
  return U16(_mm256_maddubs_epi16(Raw(values), Raw(weights)));
#else
  return (U16(values) & 255) * (U16(weights) & 255) + (U16(values) >> 8) * (U16(weights) >> 8);
#endif
}

template <int Half, int... Lane>
MIEN_INLINE HalfF32 half_lanes(F32 value, std::integer_sequence<int, Lane...>) {
  return HalfF32{value[Half * kLanes32 / 2 + Lane]...};
}

template <int Half>
MIEN_INLINE HalfF32 half_of(F32 value) {
  return half_lanes<Half>(value, std::make_integer_sequence<int, kLanes32 / 2>{});
}

MIEN_INLINE F32 join(HalfF32 low, HalfF32 high) {
#if MIEN_VECTOR_BYTES == 64
  return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
#elif MIEN_VECTOR_BYTES == 32
  return _mm256_set_m128(high, low);
#else
  return F32{low[0], low[1], high[0], high[1]};
#endif
}

/// Reads block b from `starts[b * stride]` plus `shift`: a pointer and a count of bytes, either way round.
template <class Start, class Shift>
MIEN_INLINE U8 load_blocks(const Start* starts, [[maybe_unused]] int stride, Shift shift) {
#if MIEN_VECTOR_BYTES == 64
  __m512i value = _mm512_castsi128_si512(load<__m128i>(starts[0] + shift));
  value = _mm512_mask_broadcast_i32x4(value, 0x00F0, load<__m128i>(starts[stride] + shift));
  value = _mm512_mask_broadcast_i32x4(value, 0x0F00, load<__m128i>(starts[2 * stride] + shift));
  return U8(_mm512_mask_broadcast_i32x4(value, 0xF000, load<__m128i>(starts[3 * stride] + shift)));
#elif MIEN_VECTOR_BYTES == 32
  return U8(_mm256_set_m128i(load<__m128i>(starts[stride] + shift), load<__m128i>(starts[0] + shift)));
#else
  return load<U8>(starts[0] + shift);
#endif
}

/// Reads at least the first `Count` lanes, and leaves the others undefined.
template <int Count>
MIEN_INLINE U8 load_first(const uint8_t* source) {
#if MIEN_VECTOR_BYTES == 64
  if constexpr (Count <= 16) return U8(_mm512_castsi128_si512(load<__m128i>(source)));
  if constexpr (Count <= 32) return U8(_mm512_castsi256_si512(load<__m256i>(source)));
#elif MIEN_VECTOR_BYTES == 32
  if constexpr (Count <= 16) return U8(_mm256_castsi128_si256(load<__m128i>(source)));
#endif
  return load<U8>(source);
}

/// Each lane of `mask` is all ones or all zeros.
MIEN_INLINE I16 select(I16 mask, I16 set, I16 clear) {
#if MIEN_VECTOR_BYTES == 32
  return I16(_mm256_blendv_epi8(Raw(clear), Raw(set), Raw(mask)));
#else
  return (set & mask) | (clear & ~mask);
#endif
}

/// The same 16 bytes in every block.
MIEN_INLINE U8 splat_block(const void* source) {
#if MIEN_VECTOR_BYTES == 64
  return U8(_mm512_maskz_broadcast_i32x4(-1, load<__m128i>(source)));
#elif MIEN_VECTOR_BYTES == 32
  return U8(_mm256_broadcastsi128_si256(load<__m128i>(source)));
#else
  return load<U8>(source);
#endif
}

inline constexpr int kPageBytes = 128;

/// Looks the same indices, each below kPageBytes, up in any number of tables. Needs kHasByteShuffle.
class PageLookup {
 public:
#if MIEN_VECTOR_BYTES == 32
  /// A shuffle gives zero for an index of 128 or more, which is where the addition sends all but one block's.
  MIEN_INLINE explicit PageLookup(U8 indices) {
    const U8 block = pinned(splat<U8>(16)), bias = pinned(splat<U8>(112));
#pragma GCC unroll 8
    for (U8& own : indices_) {
      own = U8(_mm256_adds_epu8(Raw(indices), Raw(bias)));
      indices -= block;
    }
  }

  MIEN_INLINE U8 operator()(const uint8_t* page) const {
    return pinned(two_blocks(page, 0) | two_blocks(page, 2)) |
           pinned(two_blocks(page, 4) | two_blocks(page, 6));
  }

 private:
  MIEN_INLINE U8 two_blocks(const uint8_t* page, int i) const {
    return pinned(shuffle_bytes(splat_block(page + 16 * i), indices_[i]) |
                  shuffle_bytes(splat_block(page + 16 * i + 16), indices_[i + 1]));
  }

  U8 indices_[8];
#else
  MIEN_INLINE explicit PageLookup(U8 indices) : indices_(indices) {}

  MIEN_INLINE U8 operator()(const uint8_t* page) const {
#if MIEN_VECTOR_BYTES == 64
    return U8(_mm512_permutex2var_epi8(load<Raw>(page), Raw(indices_), load<Raw>(page + kBytes)));
#elif MIEN_X86
    U8 found = {};
    for (int lane = 0; lane < kBytes; ++lane) found[lane] = page[indices_[lane]];
    return found;
#else
    const uint8x16_t low = vqtbl4q_u8(vld1q_u8_x4(page), uint8x16_t(indices_));
    return U8(vqtbx4q_u8(low, vld1q_u8_x4(page + 64), uint8x16_t(indices_ - 64)));
#endif
  }

 private:
  U8 indices_;
#endif
};

template <int Run>
struct EndOfRunBefore {
  static constexpr int source(int lane, int lanes) {
    return lane & Run ? lane / Run * Run - 1 : lanes + lane;
  }
};

struct LastLane {
  static constexpr int source(int, int lanes) { return lanes - 1; }
};

/// Inclusive sums over the 32-bit groups of `value`, by doubling runs.
template <int Run = 1, class V>
MIEN_INLINE V sum_groups(V value) {
  if constexpr (Run < kLanes32)
    return sum_groups<2 * Run>(value + V(permute<EndOfRunBefore<Run>>(U32(value), U32{})));
  return value;
}

/// Per lane, `carry` plus the sum of the lanes before it. Adds the sum of all lanes to `carry`. V is U16 or
/// U32.
template <class V>
MIEN_INLINE V sums_before(V value, V& carry) {
  V groups = value, within = {};
  if constexpr (sizeof(LaneOf<V>) == 2) {
    within = V(U32(value) << 16);
    groups = value + within + V(U32(value) >> 16);
  }
  const V inclusive = sum_groups(groups);
  const V before = carry + (inclusive - groups + within);
  carry += V(permute<LastLane>(U32(inclusive), U32(inclusive)));
  return before;
}
