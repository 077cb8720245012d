#pragma once

#include <vector>

#include "mien/core/memory.hpp"

namespace mien {

/// The matrix [[a, -b], [b, a]].
struct Similarity {
  float a = 1, b = 0;
};

/// Finds the rotation and scale that best take the mean shape to another, by least squares.
class Aligner {
 public:
  Aligner() = default;
  explicit Aligner(Span<const float> mean) : centred_(mean.begin(), mean.end()) {
    double centre[2] = {};
    for (size_t i = 0; i < mean.size(); ++i) centre[i % 2] += mean[i];
    for (size_t i = 0; i < mean.size(); ++i) {
      centred_[i] -= centre[i % 2] / static_cast<double>(mean.size() / 2);
      spread_ += centred_[i] * centred_[i];
    }
  }

  Similarity operator()(const float* shape) const {
    if (spread_ == 0) return {};
    double xx = 0, yy = 0, xy = 0, yx = 0;
    for (size_t i = 0; i < centred_.size(); i += 2) {
      xx += centred_[i] * shape[i], yy += centred_[i + 1] * shape[i + 1];
      xy += centred_[i] * shape[i + 1], yx += centred_[i + 1] * shape[i];
    }
    return {static_cast<float>((xx + yy) / spread_), static_cast<float>((xy - yx) / spread_)};
  }

 private:
  std::vector<double> centred_;
  double spread_ = 0;
};

}  // namespace mien
