#include "arrays.hpp"
#include "mien/cascade/detect.hpp"

// Compiled here for finding.cpp too.
namespace mien {
template std::vector<Detection> detect(const Cascade&, const ImageView&, const DetectOptions&, ScanCost*);
template std::vector<Detection> detect(const SoftCascade&, const ImageView&, const DetectOptions&, ScanCost*);
}  // namespace mien

namespace mien::python {
namespace {

py::tuple to_arrays(const std::vector<Cluster>& clusters) {
  std::vector<int32_t> boxes, counts;
  std::vector<double> weights;
  for (const auto& [box, count, weight] : clusters) {
    boxes.insert(boxes.end(), {box.x, box.y, box.width, box.height});
    counts.push_back(count);
    weights.push_back(weight);
  }
  return py::make_tuple(to_array(std::move(boxes), {py::ssize_t(clusters.size()), 4}),
                        to_array(std::move(counts)), to_array(std::move(weights)));
}

template <class Model>
py::tuple detect_boxes(const Model& model, const py::object& image, std::optional<double> min_size,
                       std::optional<double> max_size, std::optional<double> scale_factor,
                       std::optional<double> min_score, bool grouped, int threads,
                       std::vector<double> angles) {
  const ImageView view = planar_or_packed_view(image);
  const DetectOptions options{min_size, max_size, scale_factor,     min_score,
                              grouped,  threads,  std::move(angles)};
  std::vector<float> boxes, scores, rolls;
  for (const auto& [box, score, angle] : without_gil([&] { return detect(model, view, options); })) {
    for (double value : {box.x, box.y, box.width, box.height}) boxes.push_back(static_cast<float>(value));
    scores.push_back(score);
    rolls.push_back(angle);
  }
  const Shape shape{py::ssize_t(scores.size()), 4};
  return py::make_tuple(to_array(std::move(boxes), shape), to_array(std::move(scores)),
                        to_array(std::move(rolls)));
}

template <class Model>
py::tuple scan_cost(const Model& model, const py::array& image, std::optional<double> min_size,
                    std::optional<double> max_size, std::optional<double> scale_factor) {
  const ImageView view = image_view(image);
  ScanCost cost;
  without_gil([&] { detect(model, view, {min_size, max_size, scale_factor, {}, false}, &cost); });
  return py::make_tuple(cost.windows, cost.features);
}

py::tuple detect_as_opencv(const Cascade& cascade, const py::array& image, double scale_factor, int min_count,
                           std::pair<int, int> low, std::pair<int, int> high, bool exact_sums, int threads) {
  const ImageView view = image_view(image);
  ScanOptions options;
  options.pyramid = {scale_factor, {low.first, low.second}, {high.first, high.second}};
  options.pyramid.upsample = false;
  options.pyramid.nearest_if_none = true;
  options.loses_last_row = true;
  options.exact_sums = exact_sums;
  options.threads = threads;
  return to_arrays(without_gil([&] { return find_clusters(cascade, view, options, min_count); }));
}

template <class Model>
py::array classify_crops(const Model& model, const std::vector<py::array>& crops, int threads) {
  constexpr size_t kCropsPerTask = 128;
  const std::vector<ImageView> views = image_views(crops);
  std::vector<float> scores(views.size());
  without_gil([&] {
    parallel_for(ceil_div(views.size(), kCropsPerTask), threads, [&](size_t task) {
      const size_t first = task * kCropsPerTask;
      const auto some = classify(
          model, Span<const ImageView>(views).subspan(first, std::min(kCropsPerTask, views.size() - first)));
      std::copy(some.begin(), some.end(), &scores[first]);
    });
  });
  return to_array(std::move(scores));
}

}  // namespace

void bind_cascade(py::module_& module) {
  module.attr("RECTS_PER_FEATURE") = kRectsPerFeature;
  module.attr("LBP_SUBSET_WORDS") = kLbpSubsetWords;
  module.attr("FERN_DEPTH") = kFernDepth;
  module.attr("FERN_LEAVES") = kFernLeaves;
  module.attr("FERNS_PER_CHECK") = SoftCascade::kFernsPerCheck;
  module.attr("BYTE_BIAS") = kByteBias;
  module.attr("CHANNELS") = static_cast<int>(kChannels);
  module.attr("ZERO_PLANE") = kZeroPlane;
  module.attr("MOVE_OUTPUTS") = kMoveOutputs;
  module.attr("MAX_WINDOW_CELLS") = kMaxWindowCells;
  module.attr("MAX_SOFT_STAGES") = kMaxSoftStages;
  module.attr("CHROMA_CHANNEL") = static_cast<int>(kChroma);
  module.attr("CODE_STEP") = kCodeStep;
  module.attr("MAX_CODE_BYTES") = kMaxCodeBytes;
  py::class_<Cascade>(module, "Cascade")
      .def(py::init<Container>(), py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("container", [](const Cascade& model) { return model.container; })
      .def_property_readonly("reads_colour", [](const Cascade&) { return Cascade::reads_colour; })
      .def("detect", detect_boxes<Cascade>)
      .def("detect_as_opencv", detect_as_opencv)
      .def("scan_cost", scan_cost<Cascade>)
      .def("classify", classify_crops<Cascade>);
  py::class_<SoftCascade>(module, "SoftCascade")
      .def(py::init<Container>(), py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("container", [](const SoftCascade& model) { return model.container; })
      .def_readonly("reads_colour", &SoftCascade::reads_colour)
      .def("detect", detect_boxes<SoftCascade>)
      .def("scan_cost", scan_cost<SoftCascade>)
      .def("classify", classify_crops<SoftCascade>);
  module.def("group", [](const Dense<int32_t>& boxes, int min_count, double tolerance) {
    std::vector<Cluster> windows;
    for (const Rect& box : records<Rect>(boxes)) windows.push_back({box, 1, 0});
    return to_arrays(without_gil([&] { return group(windows, min_count, tolerance); }));
  });
}

}  // namespace mien::python
