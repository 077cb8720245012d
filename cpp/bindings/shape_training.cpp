#include "arrays.hpp"
#include "mien/training/leaves.hpp"

namespace mien::python {
namespace {

class ShapeSamples {
 public:
  ShapeSamples(std::vector<py::array> images, const Dense<int32_t>& owners, const Dense<double>& squares)
      : images_(std::move(images)) {
    const std::vector<GreyView> views = grey_views(images_);
    check_shape(squares, {owners.size(), 4}, "squares");
    check_indices(owners, views.size(), "owners");
    for (py::ssize_t i = 0; i < owners.size(); ++i) {
      const double* square = squares.data(i);
      samples_.push_back({views[owners.data()[i]], {square[0], square[1], square[2], square[3]}});
    }
  }

  py::tuple read(const ShapeModel& model, const Dense<float>& shapes, const Dense<int32_t>& anchors,
                 const Dense<float>& offsets, int threads) const {
    check_shape(shapes, {count(), model.points(), 2}, "shapes");
    check_shape(offsets, {anchors.size(), 2}, "offsets");
    check_indices(anchors, model.points(), "anchors");
    Buffer<float> padded(offsets.size());
    std::copy_n(offsets.data(), offsets.size(), padded.data());
    py::array_t<uint8_t> pixels(Shape{anchors.size(), py::ssize_t(round_up(samples_.size(), kSampleBlock))});
    py::array_t<float> turns(Shape{count(), 2});
    const Pool pool{{anchors.data(), size_t(anchors.size())}, padded};
    uint8_t* out = pixels.mutable_data();
    auto* out_turns = reinterpret_cast<Turn*>(turns.mutable_data());
    without_gil([&] { read_pool(model, samples_, shapes.data(), pool, out, out_turns, threads); });
    return py::make_tuple(pixels, turns);
  }

  void advance(const ShapeModel& model, InPlace<float> shapes, int threads) const {
    check_shape(shapes, {count(), model.points(), 2}, "shapes");
    float* data = shapes.mutable_data();
    without_gil([&] { advance_shapes(model, samples_, data, threads); });
  }

 private:
  py::ssize_t count() const { return static_cast<py::ssize_t>(samples_.size()); }

  std::vector<py::array> images_;
  std::vector<ShapeSample> samples_;
};

LeafRule leaf_rule(const std::tuple<float, float, int>& values) {
  const auto [shrinkage, ridge, averaged] = values;
  check_argument(averaged >= 1, "at least one tree must be averaged");
  return {shrinkage, ridge, averaged};
}

py::tuple grow(const Dense<uint8_t>& pixels, const Dense<float>& sketch, const Dense<int16_t>& proposals,
               const Dense<uint8_t>& searched, const std::tuple<float, float, int>& rule, bool ferns,
               const std::optional<std::pair<Dense<float>, Dense<float>>>& correlation, int threads) {
  const py::ssize_t pool = pixels.shape(0), samples = pixels.shape(1), width = sketch.shape(1);
  const py::ssize_t trees = proposals.shape(0), depth = proposals.shape(1), candidates = proposals.shape(2);
  check_argument(samples > 0 && samples % kSampleBlock == 0 && width > 0 && width % kSketchStep == 0 &&
                     depth >= 1 && depth <= kMaxGrownDepth && candidates >= 1,
                 "impossible sizes for growing trees");
  check_shape(sketch, {samples, width}, "sketch");
  check_shape(searched, {trees, py::ssize_t(samples / kSampleBlock)}, "searched");
  for (const SplitCandidate& c : records<SplitCandidate>(proposals)) {
    check_argument(std::max<uint16_t>(c.first, c.second) < pool, "a proposal is outside the pool");
  }
  if (correlation) {
    check_shape(correlation->first, {trees, depth, width}, "directions");
    check_shape(correlation->second, {pool, pool}, "covariance");
  }
  // NumPy aligns to 16 bytes only, which would split every row over cache lines.
  Buffer<float> aligned(sketch.size());
  std::copy_n(sketch.data(), sketch.size(), aligned.data());
  py::array_t<int16_t> splits(Shape{trees, 3, (1 << depth) - 1});
  py::array_t<uint8_t> reached(Shape{trees, samples});
  const GrowJob job{size_t(samples),
                    int(pool),
                    int(trees),
                    int(depth),
                    int(candidates),
                    pixels.data(),
                    int(width),
                    aligned.data(),
                    records<SplitCandidate>(proposals).data(),
                    searched.data(),
                    leaf_rule(rule),
                    ferns,
                    correlation ? correlation->first.data() : nullptr,
                    correlation ? correlation->second.data() : nullptr,
                    splits.mutable_data(),
                    reached.mutable_data()};
  without_gil([&] { grow_trees(job, threads); });
  return py::make_tuple(splits, reached);
}

void fit_leaf_values(const Dense<uint8_t>& reached, InPlace<float> residuals,
                     const std::optional<Dense<float>>& weights, InPlace<float> leaves,
                     const std::tuple<float, float, int>& rule, int threads) {
  const py::ssize_t samples = residuals.shape(0), coordinates = residuals.shape(1), trees = leaves.shape(0);
  check_shape(reached, {trees, round_up<py::ssize_t>(samples, kSampleBlock)}, "reached");
  check_shape(leaves, {trees, leaves.shape(1), coordinates}, "leaves");
  check_indices(reached, leaves.shape(1), "reached");
  if (weights) check_shape(*weights, {samples, coordinates}, "weights");
  const LeafJob job{size_t(samples),      int(coordinates),         int(trees),
                    int(leaves.shape(1)), reached.data(),           weights ? weights->data() : nullptr,
                    leaf_rule(rule),      residuals.mutable_data(), leaves.mutable_data()};
  without_gil([&] { fit_leaves(job, threads); });
}

}  // namespace

void bind_shape_training(py::module_& module) {
  module.attr("SAMPLE_BLOCK") = kSampleBlock;
  module.attr("SKETCH_STEP") = kSketchStep;
  py::class_<ShapeSamples>(module, "ShapeSamples")
      .def(py::init<std::vector<py::array>, const Dense<int32_t>&, const Dense<double>&>())
      .def("read", &ShapeSamples::read)
      .def("advance", &ShapeSamples::advance, "model"_a, "shapes"_a.noconvert(), "threads"_a);
  module.def("grow_trees", grow);
  module.def("fit_leaves", fit_leaf_values, "reached"_a, "residuals"_a.noconvert(), "weights"_a,
             "leaves"_a.noconvert(), "rule"_a, "threads"_a);
}

}  // namespace mien::python
