// Chooses a fern's tests. Each test's answers on the samples are a column of bits, so that rating one is
// counting bits.
#pragma once

#include <numeric>

#include "mien/cascade/soft/batch.hpp"

namespace mien {

/// Three counts of samples are packed into 64 bits, which limits the samples.
inline constexpr int kCountBits = 21;
inline constexpr size_t kMaxSearchSamples = (1 << kCountBits) - 1;

/// Rows of bits, each padded with zeros to whole cache lines.
class BitRows {
 public:
  static constexpr size_t kLineBits = 8 * kMaxVectorBytes;

  BitRows(size_t row_count, size_t bit_count)
      : rows(row_count),
        bits(bit_count),
        row_bytes(ceil_div(bits, kLineBits) * kMaxVectorBytes),
        bytes_(Buffer<uint8_t>::zeroed(rows * row_bytes)) {}

  uint8_t* operator[](size_t row) const { return &bytes_[row * row_bytes]; }

  size_t rows, bits, row_bytes;

 private:
  Buffer<uint8_t> bytes_;
};

}  // namespace mien

#define MIEN_KERNEL "mien/training/fern_search.inl"
#include "mien/core/each_target.inl"

namespace mien {

/// A row for each test, with its answer on each patch.
inline BitRows answer_tests(const PatchGeometry& geometry, Span<const PlaneTest> tests, size_t count,
                            const PatchSource& source, int threads) {
  const PlaneSet planes = check_tests(tests, geometry.cells);
  BitRows answers(tests.size(), count);
  const auto answer = MIEN_DISPATCH(answer_lines);
  share_tasks(ceil_div(count, BitRows::kLineBits), threads,
              [&](TaskQueue& queue) { answer(geometry, planes, tests, source, queue, answers); });
  return answers;
}

/// Writes the window's cells by plane, row, column and patch. Those that no test may read are 0.
inline void write_planes(const PatchGeometry& geometry, size_t count, const PatchSource& source,
                         uint8_t* out) {
  MIEN_DISPATCH(copy_planes)(geometry, count, source, out);
}

struct FernChoice {
  int32_t tests[kFernDepth];
  std::vector<uint8_t> leaves;  ///< The one that each sample reaches.
};

/// Picks from `count` tests, level by level, those that best part the samples in row 0 of `classes` from
/// those in row 1, by the squared error of the labels.
inline FernChoice choose_fern(const BitRows& answers, size_t first, size_t count, const BitRows& classes,
                              int threads) {
  constexpr size_t kTestsPerTask = 128;
  constexpr double kBitsPerThread = 2e7;
  const auto rate = MIEN_DISPATCH(rate_tests);
  FernChoice choice{{}, std::vector<uint8_t>(answers.row_bytes * 8)};
  // Row kFernLeaves / 2 * c + n holds the samples of class c at node n.
  BitRows nodes(kFernLeaves, answers.bits);
  for (int kind = 0; kind < 2; ++kind)
    std::memcpy(nodes[kFernLeaves / 2 * kind], classes[kind], nodes.row_bytes);
  std::vector<float> gains(count);
  for (int level = 0; level < kFernDepth; ++level) {
    parallel_for(ceil_div(count, kTestsPerTask),
                 threads_for(1.0 * count * answers.bits, kBitsPerThread, threads), [&](size_t task) {
                   const size_t start = task * kTestsPerTask;
                   rate(answers, first + start, std::min(kTestsPerTask, count - start), nodes, level,
                        &gains[start]);
                 });
    choice.tests[level] =
        static_cast<int32_t>(first + (std::max_element(gains.begin(), gains.end()) - gains.begin()));
    MIEN_DISPATCH(split_nodes)(answers[choice.tests[level]], level, nodes, choice.leaves.data());
  }
  choice.leaves.resize(answers.bits);
  return choice;
}

}  // namespace mien
