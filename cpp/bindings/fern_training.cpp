#include "arrays.hpp"
#include "mien/cascade/soft/predict.hpp"
#include "mien/training/fern_search.hpp"

namespace mien::python {
namespace {

/// The chosen rows of a stack of patches.
PatchSource rows_of(const PatchGeometry& geometry, const InPlace<uint8_t>& patches,
                    const Dense<int64_t>& chosen) {
  check_argument(patches.ndim() == 2 && patches.shape(1) == geometry.bytes(),
                 "the patches have the wrong size");
  check_indices(chosen, patches.shape(0), "chosen");
  return [first = patches.data(), rows = chosen.data(), bytes = geometry.bytes()](size_t index, uint8_t*) {
    return first + rows[index] * bytes;
  };
}

py::array cut_patches(const PatchGeometry& geometry, const py::array& image, const Dense<float>& poses) {
  const GreyView view = grey_views({image})[0];
  const Span<const Pose> rows = records<Pose>(poses);
  py::array_t<uint8_t> patches(Shape{py::ssize_t(rows.size()), geometry.bytes()});
  uint8_t* out = patches.mutable_data();
  without_gil([&] {
    float largest = 0;
    for (const Pose& pose : rows) largest = std::max(largest, pose.size);
    const Octaves octaves(view, largest / geometry.object_pixels);
    for (size_t i = 0; i < rows.size(); ++i) geometry.cut(octaves, rows[i], out + i * geometry.bytes());
  });
  return patches;
}

py::array planes_of(const PatchGeometry& geometry, const InPlace<uint8_t>& patches,
                    const Dense<int64_t>& chosen) {
  const PatchSource source = rows_of(geometry, patches, chosen);
  py::array_t<uint8_t> planes(Shape{kPlanes, geometry.cells.height, geometry.cells.width, chosen.size()});
  uint8_t* out = planes.mutable_data();
  without_gil([&] { write_planes(geometry, chosen.size(), source, out); });
  return planes;
}

py::array sums_of(const PatchGeometry& geometry, const InPlace<uint8_t>& patches,
                  const Dense<int64_t>& chosen, const Dense<uint8_t>& tests, const Dense<uint8_t>& leaves,
                  const Dense<float>& units, int threads) {
  const PatchSource source = rows_of(geometry, patches, chosen);
  Ferns ferns{records<PlaneTest>(tests),
              {leaves.data(), size_t(leaves.size())},
              {units.data(), size_t(units.size())},
              {}};
  check_argument(units.size() == 1 || units.size() == kMoveOutputs,
                 "ferns must have the outputs of a score or of a move");
  check_shape(leaves, {py::ssize_t(ferns.size()), units.size(), kFernLeaves}, "leaves");
  std::vector<float> sums(chosen.size() * ferns.outputs());
  const PlaneSet planes = check_tests(ferns.tests, geometry.cells);
  ferns.in_batch = geometry.place(ferns.tests);
  without_gil([&] { run_ferns(geometry, planes, chosen.size(), source, {{ferns, sums.data()}}, threads); });
  return to_array(std::move(sums), {chosen.size(), units.size()});
}

py::tuple predict_last_stage(const SoftCascade& model, const InPlace<uint8_t>& patches,
                             const Dense<int64_t>& chosen, int threads) {
  const SoftStage& stage = model.stages.back();
  const PatchSource source = rows_of(stage.geometry, patches, chosen);
  Predictions predicted = without_gil([&] { return predict(stage, chosen.size(), source, threads); });
  return py::make_tuple(to_array(std::move(predicted.scores)),
                        to_array(std::move(predicted.moves), {chosen.size(), kMoveOutputs}));
}

BitRows answers_of(const PatchGeometry& geometry, const InPlace<uint8_t>& patches,
                   const Dense<int64_t>& chosen, const Dense<uint8_t>& tests, int threads) {
  const PatchSource source = rows_of(geometry, patches, chosen);
  const Span<const PlaneTest> rows = records<PlaneTest>(tests);
  check_argument(size_t(chosen.size()) <= kMaxSearchSamples, "too many samples to search on");
  return without_gil([&] { return answer_tests(geometry, rows, chosen.size(), source, threads); });
}

py::tuple fern_of(const BitRows& answers, size_t first, size_t count, const Dense<uint8_t>& packed,
                  int threads) {
  check_argument(count > 0 && first <= answers.rows && count <= answers.rows - first,
                 "there are no such tests");
  check_shape(packed, {2, py::ssize_t(ceil_div<size_t>(answers.bits, 8))}, "classes");
  const BitRows classes(2, answers.bits);
  for (int kind = 0; kind < 2; ++kind)
    std::copy_n(packed.data() + kind * packed.shape(1), packed.shape(1), classes[kind]);
  FernChoice choice = without_gil([&] { return choose_fern(answers, first, count, classes, threads); });
  return py::make_tuple(to_array(std::vector<int32_t>(choice.tests, choice.tests + kFernDepth)),
                        to_array(std::move(choice.leaves)));
}

py::array moved_poses(const Dense<float>& poses, const Dense<float>& moves) {
  const Span<const Pose> rows = records<Pose>(poses);
  check_shape(moves, {py::ssize_t(rows.size()), kMoveOutputs}, "moves");
  py::array_t<float> result(Shape{py::ssize_t(rows.size()), sizeof(Pose) / sizeof(float)});
  Pose* out = reinterpret_cast<Pose*>(result.mutable_data());
  for (size_t i = 0; i < rows.size(); ++i) out[i] = moved(rows[i], moves.data() + i * kMoveOutputs);
  return result;
}

}  // namespace

void bind_fern_training(py::module_& module) {
  py::class_<BitRows>(module, "Answers").def("choose_fern", fern_of);
  py::class_<PatchGeometry>(module, "PatchGeometry")
      .def(py::init(
          [](int columns, int rows, float pixels) { return PatchGeometry({columns, rows}, pixels); }))
      .def_property_readonly("bytes", &PatchGeometry::bytes)
      .def("cut", cut_patches)
      .def("planes", planes_of)
      .def("sums", sums_of)
      .def("answers", answers_of);
  module.def("predict_last_stage", predict_last_stage);
  module.def("moved", moved_poses);
}

}  // namespace mien::python
