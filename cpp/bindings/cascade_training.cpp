#include "arrays.hpp"
#include "mien/training/mine.hpp"
#include "mien/training/stump_search.hpp"

namespace mien::python {
namespace {

FeatureSet make_features(std::pair<int, int> window, const Dense<int32_t>& features,
                         const std::optional<Dense<float>>& weights) {
  const Span<const Feature> rows = records<Feature>(features);
  if (weights) check_shape(*weights, {py::ssize_t(rows.size()), kRectsPerFeature}, "weights");
  return without_gil(
      [&] { return FeatureSet({window.first, window.second}, rows, weights ? weights->data() : nullptr); });
}

WindowSet make_windows(const Dense<uint8_t>& crops, bool tilted, bool normalised, int threads) {
  check_argument(crops.ndim() == 3 && std::min(crops.shape(1), crops.shape(2)) >= 3 &&
                     std::max(crops.shape(1), crops.shape(2)) <= kMaxWindowSide,
                 "expected a stack of windows");
  const Size size{int(crops.shape(2)), int(crops.shape(1))};
  return without_gil(
      [&] { return WindowSet(crops.data(), crops.shape(0), size, tilted, normalised, threads); });
}

py::array values_of(const FeatureSet& features, const WindowSet& windows, const Dense<int32_t>& chosen,
                    int threads) {
  check_indices(chosen, features.ops.size(), "chosen");
  py::array_t<float> values(Shape{chosen.size(), py::ssize_t(windows.size())});
  float* out = values.mutable_data();
  without_gil(
      [&] { feature_values(features, windows, {chosen.data(), size_t(chosen.size())}, out, threads); });
  return values;
}

py::array losses_of(const FeatureSet& features, const WindowSet& windows, const Dense<int32_t>& chosen,
                    const Dense<float>& weights, size_t positives, bool gentle, int bins, int threads) {
  check_indices(chosen, features.ops.size(), "chosen");
  check_shape(weights, {py::ssize_t(windows.size())}, "weights");
  std::vector<float> losses(chosen.size());
  const StumpSearch search{weights.data(), positives, gentle, bins};
  without_gil([&] {
    rate_features(features, windows, {chosen.data(), losses.size()}, search, losses.data(), threads);
  });
  return to_array(std::move(losses));
}

py::tuple mine_image(const Cascade& model, const py::array& image, const Dense<double>& objects,
                     const Dense<double>& ignored, double max_overlap, double scale_factor, size_t most,
                     uint64_t seed) {
  const MiningJob job{grey_views({image})[0],
                      records<Box>(objects),
                      records<Box>(ignored),
                      max_overlap,
                      scale_factor,
                      most,
                      seed};
  Mined mined = without_gil([&] { return mine(model, job); });
  return py::make_tuple(to_array(std::move(mined.crops)), mined.false_positives, mined.windows);
}

}  // namespace

void bind_cascade_training(py::module_& module) {
  py::class_<WindowSet>(module, "WindowSet").def(py::init(&make_windows));
  py::class_<FeatureSet>(module, "FeatureSet")
      .def(py::init(&make_features))
      .def("values", values_of)
      .def("rate", losses_of);
  module.def("mine", mine_image);
}

}  // namespace mien::python
