// dlib's shape_predictor serialisation. It holds some 30 million variable-length integers, hence C++.
#pragma once

#include <cstdlib>

#include "mien/shape/model.hpp"

namespace mien {

/// The arrays of a ShapeModel with whole leaves.
struct DlibArrays {
  std::vector<float> mean_shape, offsets, leaves;
  std::vector<int32_t> levels, anchors;
  std::vector<int16_t> splits;
};

class DlibReader {
 public:
  explicit DlibReader(Span<const uint8_t> bytes) : begin_(bytes.begin()), at_(begin_), end_(bytes.end()) {}

  DlibArrays read() {
    check_model(end_ - at_ >= 2 && at_[0] == 1 && at_[1] == 1, "not a dlib shape predictor of version 1");
    at_ += 2;
    // A float takes at least 4 bytes, and about 6.
    model_.leaves.reserve((end_ - at_) / 6);
    const size_t coordinates = column(model_.mean_shape);
    const size_t levels = count();
    for (size_t level = 0; level < levels; ++level) read_forest(level, coordinates);
    expect(count() == levels, "the anchors are for another number of levels");
    for (size_t level = 0; level < levels; ++level) {
      const size_t pool = count();
      model_.levels[4 * level] = static_cast<int32_t>(pool);
      for (size_t i = 0; i < pool; ++i) model_.anchors.push_back(index(kMaxPoints));
    }
    expect(count() == levels, "the offsets are for another number of levels");
    for (size_t level = 0; level < levels; ++level) {
      const size_t pool = count();
      expect(static_cast<int32_t>(pool) == model_.levels[4 * level],
             "a level has unequal numbers of anchors and offsets");
      for (size_t i = 0; i < 2 * pool; ++i) model_.offsets.push_back(real());
    }
    return std::move(model_);
  }

 private:
  void expect(bool holds, const char* cause) const {
    if (!holds) throw ModelError(message("at byte ", at_ - begin_, ": ", cause));
  }

  void read_forest(size_t level, size_t coordinates) {
    const size_t trees = count();
    int depth = 1;
    for (size_t tree = 0; tree < trees; ++tree) {
      const size_t splits = count();
      while (tree == 0 && (size_t{1} << depth) <= splits) ++depth;
      check_model(splits + 1 == size_t{1} << depth, "level ", level, ", tree ", tree, " has ", splits,
                  " splits, but trees must be complete and of one depth");
      const size_t first = model_.splits.size();
      model_.splits.resize(first + 3 * splits);
      for (size_t i = first; i < first + splits; ++i) {
        model_.splits[i] = index(kMaxPool);
        model_.splits[i + splits] = index(kMaxPool);
        const float threshold = real();
        expect(!std::isnan(threshold), "a threshold is NaN");
        // Differences of pixels are whole numbers, so the fraction decides nothing.
        model_.splits[i + 2 * splits] =
            static_cast<int16_t>(std::floor(std::clamp(threshold, -256.0f, 255.0f)));
      }
      expect(count() == splits + 1, "a tree's leaves do not match its splits");
      for (size_t i = 0; i <= splits; ++i)
        expect(column(model_.leaves) == coordinates, "a leaf does not match the mean shape");
    }
    model_.levels.insert(model_.levels.end(), {0, static_cast<int32_t>(trees), depth, 0});
  }

  int64_t integer() {
    expect(at_ != end_, "truncated");
    const int control = *at_, length = control & 0x7F;
    expect(length >= 1 && length <= 8, "not a number in dlib's binary encoding");
    expect(end_ - at_ > length, "truncated");
    uint64_t magnitude = 0;
    if (end_ - at_ > 8) {
      std::memcpy(&magnitude, at_ + 1, 8);
      magnitude &= ~uint64_t{0} >> (64 - 8 * length);
    } else {
      std::memcpy(&magnitude, at_ + 1, length);
    }
    expect(magnitude >> 63 == 0, "a number is too large");
    at_ += 1 + length;
    return static_cast<int64_t>(magnitude) * (1 - 2 * (control >> 7));
  }

  size_t within_file(int64_t items) const {
    expect(items >= 0 && items <= INT32_MAX, "a count is out of range");
    expect(items <= end_ - at_, "truncated");
    return static_cast<size_t>(items);
  }
  size_t count() { return within_file(integer()); }

  int16_t index(int limit) {
    const int64_t value = integer();
    expect(value >= 0 && value < limit, "an index is out of range");
    return static_cast<int16_t>(value);
  }

  float real() {
    const int64_t mantissa = integer(), exponent = integer();
    // dlib marks the values that are not finite with these exponents, and the next one.
    constexpr int kInfinity = 32000, kMinusInfinity = 32001;
    if (exponent >= kInfinity)
      return exponent == kInfinity ? INFINITY : exponent == kMinusInfinity ? -INFINITY : NAN;
    // Building the power of two from its bits is quicker than ldexp. Beyond 2^300 a float is 0 or infinite
    // anyway.
    const uint64_t bits = static_cast<uint64_t>(std::clamp<int64_t>(exponent, -300, 300) + 1023) << 52;
    double power;
    std::memcpy(&power, &bits, sizeof(power));
    return static_cast<float>(static_cast<double>(mantissa) * power);
  }

  /// Appends a one-column matrix and returns its length.
  size_t column(std::vector<float>& values) {
    const size_t rows = within_file(std::llabs(integer()));
    expect(std::llabs(integer()) == 1, "a matrix is not one column");
    for (size_t i = 0; i < rows; ++i) values.push_back(real());
    return rows;
  }

  const uint8_t *begin_, *at_, *end_;
  DlibArrays model_;
};

}  // namespace mien
