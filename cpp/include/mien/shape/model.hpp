// A cascade of regression forests as it lies in a .mien file, with every index and extent checked.
#pragma once

#include "mien/core/container.hpp"
#include "mien/geometry/similarity.hpp"
#include "mien/image/grey.hpp"
#include "mien/shape/box_styles.hpp"

namespace mien {

inline constexpr int kMaxPoints = 1 << 14;
inline constexpr int kMaxPool = 1 << 15;
inline constexpr int kMaxTrees = 1 << 16;
inline constexpr int kMaxTreeDepth = 10;
inline constexpr int kMaxStarts = 64;

/// The rotation and scale of a shape against the mean shape.
using Turn = ScaledRotation<float>;

/// How a model reads an image. Shapes are in unit coordinates, in which the box spans 0 to 1.
struct Sampling {
  GreyFormula grey = GreyFormula::luma;
  /// 0 puts the unit square on the box's outer edges; 1 puts it on the centres of its outer pixels, as dlib
  /// does.
  double box_inset = 0;
  /// Whether a pixel off the image reads as the nearest one on it, or as 0.
  bool clamps = true;
  /// Whether each level's pixels are stretched to a standard contrast before the trees see them.
  bool equalises = false;
  /// Whether positions are computed in double precision, so as to land on exactly the pixels that dlib reads.
  /// A model with coded leaves no longer follows dlib exactly, so it does without.
  bool precise = false;
};

/// The pixels that a level reads: each is an offset from one point, in the frame of the mean shape.
struct Pool {
  Span<const int32_t> anchors;
  Span<const float> offsets;  ///< x and y alternate, here and in every shape.
};

/// Leaves as 4-bit codes along a level's principal directions. A leaf is `bytes` long: 16-bit words of four
/// codes, and a multiplier in the last word. Bits 4 n to 4 n + 3 of word w belong to direction n x words + w.
/// A direction's coefficient is its scale times the sum over the trees of (code - 7.5) x multiplier.
struct Codebook {
  int bytes = 0;
  const uint8_t* codes = nullptr;
  const float* scales = nullptr;
  const int16_t* directions = nullptr;  ///< Unit vectors times 32767, each two interleaved.
  const float* constant = nullptr;      ///< Added once.
};

/// One node of 32 trees, a tree to a lane. Trees are complete, in heap order: node i goes to 2i + 1 if its
/// first pixel less its second exceeds its threshold, else to 2i + 2.
struct SplitLanes {
  static constexpr int kTrees = kMaxVectorBytes / 2;
  int16_t first[kTrees], second[kTrees], threshold[kTrees];
};

struct Forest {
  Pool pool;
  int trees, depth;
  const SplitLanes* splits;  ///< All the nodes of the first 32 trees, then of the next.
  const float* leaves;       ///< Whole shapes, unless `coded` has bytes.
  Codebook coded;
};

/// Immutable, so any number of threads may share it.
class ShapeModel {
 public:
  explicit ShapeModel(Container source) : container(std::move(source)) {
    container.check_kind("shape model");
    sampling.grey = static_cast<GreyFormula>(container.integer("grey_formula", 0, 1));
    sampling.box_inset = container.number("box_inset", 0, 1);
    sampling.clamps = container.integer("clamps", 0, 1);
    sampling.equalises = container.integer("equalises", 0, 1);
    rotates_leaves = container.integer("rotates_leaves", 0, 1);
    mean = container.bounded("mean_shape", kLargest);
    check_model(mean.size() % 2 == 0 && points() >= 1 && mean.size() <= 2 * kMaxPoints, "the mean shape has ",
                mean.size(), " coordinates, expected 1 to ", kMaxPoints, " pairs");
    other_starts = container.bounded("other_starts", kLargest);
    check_model(other_starts.size() % mean.size() == 0 && other_starts.size() / mean.size() < kMaxStarts,
                "the starting shapes do not match the mean shape");
    default_starts = container.integer("default_starts", 1, start_count());
    mean_fitter = SimilarityFitter(mean.data(), points());
    box_styles = BoxStyles(container);
    index_levels();
    transpose_splits();
    sampling.precise = sampling.box_inset == 1 && container.get<uint8_t>("codes").empty();
  }

  int points() const { return static_cast<int>(mean.size() / 2); }
  int start_count() const { return 1 + static_cast<int>(other_starts.size() / mean.size()); }
  const float* start(int index) const {
    return index ? &other_starts[(index - 1) * mean.size()] : mean.data();
  }

  Container container;
  Sampling sampling;
  bool rotates_leaves;  ///< Whether leaves are in the frame of the mean shape, or of the box as in dlib.
  int default_starts;
  Span<const float> mean, other_starts;
  SimilarityFitter mean_fitter;  ///< From the mean shape to any other.
  BoxStyles box_styles;
  std::vector<Forest> levels;

 private:
  static constexpr float kLargest = 1e6f;
  struct LevelSizes {
    int32_t pool, trees, depth, code_bytes;
  };

  /// Removes `count` elements from the front of `rest`.
  template <class T>
  Span<const T> take(Span<const T>& rest, size_t count, const char* what) const {
    check_model(count <= rest.size(), "level ", levels.size(), " runs past the end of the ", what);
    const Span<const T> taken = rest.subspan(0, count);
    rest = rest.subspan(count, rest.size() - count);
    return taken;
  }

  void index_levels() {
    auto anchors = container.get<int32_t>("anchors");
    auto offsets = container.bounded("offsets", kLargest);
    auto splits = container.get<int16_t>("splits");
    auto leaves = container.bounded("leaves", kLargest);
    auto codes = container.get<uint8_t>("codes");
    auto scales = container.bounded("scales", kLargest);
    auto directions = container.get<int16_t>("directions");
    auto constants = container.bounded("constants", kLargest);
    for (const auto& [pool, trees, depth, bytes] : container.get<int32_t, LevelSizes>("levels")) {
      check_model(pool >= 1 && pool <= kMaxPool && trees >= 0 && trees <= kMaxTrees && depth >= 1 &&
                      depth <= kMaxTreeDepth && bytes >= 0 && bytes <= 4 * kMaxPoints && bytes % 16 == 0,
                  "level ", levels.size(), " has impossible sizes: ", pool, " pixels, ", trees,
                  " trees, depth ", depth, ", ", bytes, " bytes a code");
      const size_t leaf_count = size_t(trees) << depth;
      Forest level{{take(anchors, pool, "anchors"), take(offsets, 2 * pool, "offsets")},
                   trees,
                   depth,
                   nullptr,
                   nullptr,
                   {}};
      check_anchors(level.pool);
      take(splits, 3 * (leaf_count - trees), "splits");
      if (bytes == 0) {
        level.leaves = take(leaves, leaf_count * mean.size(), "leaves").data();
      } else {
        level.coded = {bytes, take(codes, leaf_count * bytes, "codes").data(),
                       take(scales, 2 * bytes, "scales").data(),
                       take(directions, 2 * bytes * mean.size(), "directions").data(),
                       take(constants, mean.size(), "constants").data()};
      }
      levels.push_back(level);
    }
    check_model(anchors.size() + offsets.size() + splits.size() + leaves.size() + codes.size() +
                        scales.size() + directions.size() + constants.size() ==
                    0,
                "the arrays are longer than the levels need");
  }

  void check_anchors(const Pool& pool) const {
    for (int32_t anchor : pool.anchors) {
      check_model(anchor >= 0 && anchor < points(), "level ", levels.size(), " anchors a pixel to point ",
                  anchor, " of ", points());
    }
  }

  /// In the file, each tree has all its first pixels, then all its second pixels, then all its thresholds.
  /// Fitting wants the same node of many trees side by side, so that one vector walks them all.
  void transpose_splits() {
    const auto nodes_of = [](const Forest& level) { return (size_t{1} << level.depth) - 1; };
    const auto size_of = [&](const Forest& level) {
      return ceil_div(level.trees, SplitLanes::kTrees) * nodes_of(level);
    };
    size_t size = 0;
    for (const Forest& level : levels) size += size_of(level);
    split_lanes_ = Buffer<SplitLanes>::on_huge_pages(size);
    split_lanes_.clear();
    const int16_t* stored = container.get<int16_t>("splits").data();
    SplitLanes* lanes = split_lanes_.data();
    for (Forest& level : levels) {
      const size_t nodes = nodes_of(level), pool = level.pool.anchors.size();
      uint16_t highest = 0;
      for (int tree = 0; tree < level.trees; ++tree, stored += 3 * nodes) {
        const int lane = tree % SplitLanes::kTrees;
        for (size_t node = 0; node < nodes; ++node) {
          SplitLanes& split = lanes[tree / SplitLanes::kTrees * nodes + node];
          highest = std::max<uint16_t>(highest, split.first[lane] = stored[node]);
          highest = std::max<uint16_t>(highest, split.second[lane] = stored[nodes + node]);
          split.threshold[lane] = stored[2 * nodes + node];
        }
      }
      check_model(highest < pool, "level ", &level - levels.data(), " splits on pixel ", highest, " of ",
                  pool);
      level.splits = std::exchange(lanes, lanes + size_of(level));
    }
  }

  Buffer<SplitLanes> split_lanes_;
};

}  // namespace mien
