/// Walks one forest for one shape, and adds up the leaves that it reaches.
/// Outputs need a vector of room after them, because whole vectors are written.
class ForestRun {
 public:
  ForestRun() {}  // Written out because GCC compiles an implicit one for the wrong target.

  void walk(const Forest level, int coordinates, const uint8_t* pixels) {
    reached_.grow(level.trees + kLookAhead + 4);
    const size_t leaf_bytes = level.coded.bytes ? level.coded.bytes : coordinates * sizeof(float);
    const char* leaves = level.coded.bytes ? reinterpret_cast<const char*>(level.coded.codes)
                                           : reinterpret_cast<const char*>(level.leaves);
    std::fill_n(&reached_[level.trees], kLookAhead + 4, leaves);
    const char** reached = reached_.data();
    for (int first = 0; first < level.trees; first += TreeWalk::kTrees) {
      const int count = std::min(TreeWalk::kTrees, level.trees - first);
      TreeWalk walk(level, first, count, pixels);
      const int16_t* places = walk.leaves();
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i, leaves += leaf_bytes << level.depth) {
        reached[first + i] = leaves + places[i] * leaf_bytes;
        __builtin_prefetch(reached[first + i]);
      }
    }
  }

  /// Adds whole leaves, in the order of the trees.
  void add_leaves(const Forest& level, int coordinates, float* total) const {
    const char* const* reached = reached_.data();
    const int bytes = coordinates * sizeof(float);
    int tree = 0;
    for (; tree + 4 <= level.trees; tree += 4) {
      for (int at = 0; at < bytes; at += kBytes) {
        F32 sum = load<F32>(total + at / 4);
#pragma GCC unroll 4
        for (int i = tree; i < tree + 4; ++i) {
          if (at % 64 == 0) __builtin_prefetch(reached[i + kLookAhead] + at);
          sum += load<F32>(reached[i] + at);
        }
        store(total + at / 4, sum);
      }
    }
    for (; tree < level.trees; ++tree) {
      for (int i = 0; i < coordinates; ++i) total[i] += load<float>(reached[tree] + 4 * i);
    }
  }

  /// Writes the sum of coded leaves. All long sums are integers, so their order cannot matter.
  void decode(const Forest& level, int coordinates, float* update) {
    const Codebook& book = level.coded;
    multipliers_.grow(level.trees + 1);
    coefficients_.grow(2 * book.bytes);
    rounded_.grow(2 * book.bytes);
    int64_t total = multipliers_[level.trees] = 0;
    for (int tree = 0; tree < level.trees; ++tree)
      total += multipliers_[tree] = load<int16_t>(reached_[tree] + book.bytes - 2);
    for (int first = 0; first < book.bytes; first += kBytes)
      add_codes(level, first, static_cast<uint32_t>(total));
    const float unit = round_coefficients(book);
    int first = 0;
    for (; coordinates - first > 3 * kLanes32; first += 4 * kLanes32)
      expand<4>(book, coordinates, first, unit, update);
    for (; first < coordinates; first += kLanes32) expand<1>(book, coordinates, first, unit, update);
  }

 private:
  /// Whole leaves are prefetched this many trees ahead.
  static constexpr int kLookAhead = 12;
  /// The lengths of the vector of coefficients and of a direction, once they are 16-bit integers.
  static constexpr float kRoundedLength = 32000, kDirectionLength = 32767;

  /// Sums code times multiplier over the trees, for one vector of each leaf's bytes. It takes two trees at a
  /// time, because multiply_pairs adds two products.
  void add_codes(const Forest& level, int first_byte, uint32_t multiplier_total) {
    U32 sums[2][4] = {};
    const char* const* reached = reached_.data();
    const int16_t* multipliers = multipliers_.data();
    for (int tree = 0; tree < level.trees; tree += 2) {
      const I16 pair = I16(splat<I32>(load<int32_t>(multipliers + tree)));
      const U16 a = load<U16>(reached[tree] + first_byte), b = load<U16>(reached[tree + 1] + first_byte);
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const U16 words = half ? zip<1>(a, b) : zip<0>(a, b);
        // Isolating a middle code would take a shift and a mask. It is summed together with its neighbour
        // instead, and the neighbour's own sum is subtracted once, after the loop.
        sums[half][0] += U32(multiply_pairs(I16(words & 15), pair));
        sums[half][1] += U32(multiply_pairs(I16(words & 255), pair));
        sums[half][2] += U32(multiply_pairs(I16(words >> 8), pair));
        sums[half][3] += U32(multiply_pairs(I16(words >> 12), pair));
      }
    }
    const int words = level.coded.bytes / 2, count = std::min(kLanes16, words - first_byte / 2);
    for (int half = 0; half < 2; ++half) {
      const U32* sum = sums[half];
      const U32 codes[4] = {sum[0], (sum[1] - sum[0]) >> 4, sum[2] - (sum[3] << 4), sum[3]};
      for (int code = 0; code < 4; ++code) {
        float centred[kLanes32];
        store(centred, 0.5f * __builtin_convertvector(I32(2 * codes[code] - 15 * multiplier_total), F32));
        for (int block = 0; block < count / 8; ++block) {
          std::copy_n(centred + 4 * block, 4,
                      &coefficients_[code * words + first_byte / 2 + 8 * block + 4 * half]);
        }
      }
    }
  }

  /// Scales the coefficients to 16 bits, and returns what 1 is worth in their product with a direction.
  float round_coefficients(const Codebook& book) {
    using Four = float __attribute__((vector_size(16)));  // The same order of additions on every target.
    float* coefficients = coefficients_.data();
    const int count = 2 * book.bytes;
    Four squares = {};
    for (int i = 0; i < count; i += 4) {
      const Four scaled = load<Four>(coefficients + i) * load<Four>(book.scales + i);
      store(coefficients + i, scaled);
      squares += scaled * scaled;
    }
    const float length = std::sqrt(squares[0] + squares[1] + squares[2] + squares[3]) + 1e-15f,
                stretch = kRoundedLength / length;
    int16_t* rounded = rounded_.data();
    for (int i = 0; i < count; ++i) rounded[i] = static_cast<int16_t>(coefficients[i] * stretch);
    return length / (kRoundedLength * kDirectionLength);
  }

  /// Turns the coefficients back into some vectors of coordinates, from `first` on.
  template <int Vectors>
  void expand(const Codebook& book, int coordinates, int first, float unit, float* update) const {
    const int16_t* row = book.directions + 2 * first;
    U32 totals[Vectors] = {};
    for (int pair = 0; pair < book.bytes; ++pair, row += 2 * coordinates) {
      const I16 coefficients = I16(splat<I32>(load<int32_t>(&rounded_[2 * pair])));
#pragma GCC unroll 4
      for (int i = 0; i < Vectors; ++i)
        totals[i] += U32(multiply_pairs(load<I16>(row + i * kLanes16), coefficients));
    }
    for (int i = 0, at = first; i < Vectors; ++i, at += kLanes32) {
      store(update + at, unit * __builtin_convertvector(I32(totals[i]), F32) + load<F32>(book.constant + at));
    }
  }

  Buffer<const char*> reached_;  ///< Each tree's leaf, and then a few harmless ones for reading ahead.
  Buffer<int16_t> multipliers_, rounded_;
  Buffer<float> coefficients_;
};
