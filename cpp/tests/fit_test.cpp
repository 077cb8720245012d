#include "mien/shape/fit.hpp"

#include "check.hpp"
#include "models.hpp"

namespace mien::test {
namespace {

using Shape = std::vector<float>;

int plain_pixel(const Sampling& sampling, const ImageView& image, double x, double y) {
  const double column = std::floor(x + 0.5), row = std::floor(y + 0.5);
  const int u = static_cast<int>(std::clamp<double>(column, 0, image.width - 1)),
            v = static_cast<int>(std::clamp<double>(row, 0, image.height - 1));
  if (!sampling.clamps && (u != column || v != row)) return 0;
  return GreyWeights(sampling.grey)(image.at(u, v), image.bytes_per_channel);
}

/// Takes `splits` past the tree.
size_t plain_leaf(const int16_t*& splits, int depth, const std::vector<int>& pixels) {
  const int nodes = (1 << depth) - 1;
  int node = 0;
  while (node < nodes)
    node =
        2 * node + (pixels[splits[node]] - pixels[splits[nodes + node]] > splits[2 * nodes + node] ? 1 : 2);
  splits += 3 * nodes;
  return node - nodes;
}

void add_coded_leaf(const Codebook& book, size_t leaf, Shape& total) {
  const int words = book.bytes / 2;
  std::vector<uint16_t> code(words);
  std::memcpy(code.data(), book.codes + leaf * book.bytes, book.bytes);
  for (int direction = 0; direction < 4 * words; ++direction) {
    const int value = code[direction % words] >> 4 * (direction / words) & 15;
    const double coefficient = (value - 7.5) * code.back() * book.scales[direction] / 32767;
    for (size_t i = 0; i < total.size(); ++i)
      total[i] += static_cast<float>(coefficient *
                                     book.directions[2 * (direction / 2 * total.size() + i) + direction % 2]);
  }
}

Shape plain_fit(const ShapeModel& model, const ImageView& image, Box square, const float* start) {
  const size_t size = model.mean.size();
  Shape shape(start, start + size);
  const int16_t* splits = model.container.get<int16_t>("splits").data();
  for (const Forest& level : model.levels) {
    const auto [a, b] = model.mean_fitter.turn_to(shape.data());
    std::vector<int> pixels;
    for (size_t i = 0; i < level.pool.anchors.size(); ++i) {
      const float *offset = &level.pool.offsets[2 * i], *anchor = &shape[2 * level.pool.anchors[i]];
      const float u = a * offset[0] - b * offset[1] + anchor[0],
                  v = b * offset[0] + a * offset[1] + anchor[1];
      pixels.push_back(
          plain_pixel(model.sampling, image, square.x + u * square.width, square.y + v * square.height));
    }
    Shape update(size), &total = model.rotates_leaves ? update : shape;
    for (size_t i = 0; level.coded.bytes && i < size; ++i) total[i] += level.coded.constant[i];
    for (int tree = 0; tree < level.trees; ++tree) {
      const size_t leaf = (tree << level.depth) + plain_leaf(splits, level.depth, pixels);
      if (level.coded.bytes) add_coded_leaf(level.coded, leaf, total);
      for (size_t i = 0; !level.coded.bytes && i < size; ++i) total[i] += level.leaves[leaf * size + i];
    }
    for (size_t i = 0; i < size; i += 2) {
      shape[i] += a * update[i] - b * update[i + 1];
      shape[i + 1] += b * update[i] + a * update[i + 1];
    }
  }
  return shape;
}

void compare_fits(unsigned seed, const ShapeRecipe& recipe, double tolerance) {
  Random random(seed);
  const ShapeModel model(random_shape_model(random, recipe));
  const Picture picture(random, {150, 60});
  const ImageView image = seed % 3 ? picture.view : ImageView::rgb(picture.pixels.data(), 50, 60, 150);
  const std::vector<Box> boxes{
      {15.3, 20.1, 20.7, 19.9}, {-20, -9, 61, 50}, {30.5, 31, 140, 47}, {1e9, -1e9, 5, 5}};
  FitOptions options;
  options.threads = 1 + seed % 3;
  const std::vector<double> points = fit(model, image, boxes, options);
  const size_t size = model.mean.size();
  CHECK(points.size() == boxes.size() * size);
  for (size_t box = 0; box < boxes.size(); ++box) {
    const Box own = boxes[box];
    const Box square = recipe.as_dlib ? Box{own.x, own.y, own.width - 1, own.height - 1}
                                      : Box{own.x - 0.5, own.y - 0.5, own.width, own.height};
    std::vector<Shape> answers;
    for (int start = 0; start < recipe.starts; ++start)
      answers.push_back(plain_fit(model, image, square, model.start(start)));
    for (size_t i = 0; i < size; ++i) {
      std::sort(answers.begin(), answers.end(), [&](const Shape& a, const Shape& b) { return a[i] < b[i]; });
      const float unit = (answers[recipe.starts / 2][i] + answers[(recipe.starts - 1) / 2][i]) / 2;
      const double expected = i % 2 ? square.y + unit * square.height : square.x + unit * square.width;
      CHECK_FOR(std::fabs(points[box * size + i] - expected) <= tolerance, seed, box, i,
                points[box * size + i], expected);
    }
  }
}

TEST(whole_leaves_equal_a_plain_loop_exactly) {
  constexpr int kPools[] = {1, 2, 127, 128, 129, 400, 1025, 2049, 4100},
                kTrees[] = {1, 3, 31, 33, 128, 131, 5};
  for (unsigned seed = 0; seed < 70; ++seed) {
    ShapeRecipe recipe;
    recipe.points = 1 + seed % 37;
    recipe.pool = kPools[seed % 9];
    recipe.trees = kTrees[seed % 7];
    recipe.depth = recipe.trees < 10 ? 1 + seed % kMaxTreeDepth : 1 + seed % 5;
    recipe.starts = 1 + seed / 2 % 4;
    recipe.as_dlib = seed % 2;
    compare_fits(seed, recipe, 0);
  }
}

TEST(coded_leaves_equal_a_plain_loop_but_for_rounding) {
  for (unsigned seed = 0; seed < 36; ++seed) {
    ShapeRecipe recipe;
    recipe.points = 1 + seed;
    recipe.levels = 1;  // A second would turn a rounding error into another pixel.
    recipe.trees = seed % 7 ? 1 + seed : 135;
    recipe.code_bytes = 16 * (1 + seed % 5);
    recipe.as_dlib = seed % 2;
    compare_fits(seed, recipe, 0.005);
  }
}

TEST(alignment_recovers_a_rotation_and_scale) {
  Random random(1);
  const Shape mean = random.reals(14, 1);
  Shape moved;
  for (size_t i = 0; i < mean.size(); i += 2)
    moved.insert(moved.end(),
                 {0.8f * mean[i] - 0.5f * mean[i + 1] + 3, 0.5f * mean[i] + 0.8f * mean[i + 1] - 2});
  const Turn turn = SimilarityFitter(mean.data(), mean.size() / 2).turn_to(moved.data());
  CHECK(std::fabs(turn.a - 0.8f) < 1e-5 && std::fabs(turn.b - 0.5f) < 1e-5);
}

}  // namespace
}  // namespace mien::test
