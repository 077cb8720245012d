#include "arrays.hpp"
#include "mien/training/fern_leaves.hpp"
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

py::array planes_of(const PatchGeometry& geometry, const InPlace<uint8_t>& patches,
                    const Dense<int64_t>& chosen) {
  const PatchSource source = rows_of(geometry, patches, chosen);
  py::array_t<uint8_t> planes(Shape{kPlanes, geometry.cells.height, geometry.cells.width, chosen.size()});
  uint8_t* out = planes.mutable_data();
  without_gil([&] { write_planes(geometry, chosen.size(), source, out); });
  return planes;
}

py::object reached_of(const PatchGeometry& geometry, const InPlace<uint8_t>& patches,
                      const Dense<int64_t>& chosen, const Dense<uint8_t>& tests, int threads) {
  const PatchSource source = rows_of(geometry, patches, chosen);
  const Span<const PlaneTest> rows = records<PlaneTest>(tests);
  // An odd number of cache lines keeps the rows from competing for one set of the cache.
  const py::ssize_t row_bytes = (ceil_div<py::ssize_t>(chosen.size(), kMaxVectorBytes) | 1) * kMaxVectorBytes;
  py::array_t<uint8_t> reached(Shape{py::ssize_t(rows.size() / kFernDepth), row_bytes});
  uint8_t* out = reached.mutable_data();
  without_gil([&] { reach_leaves(geometry, rows, chosen.size(), source, out, row_bytes, threads); });
  return reached[py::make_tuple(py::ellipsis(), py::slice(0, chosen.size(), 1))];
}

ReachedLeaves checked(const py::array_t<uint8_t>& reached, const InPlace<float>& leaves) {
  check_argument(reached.ndim() == 2 && reached.shape(0) % 8 == 0 &&
                     (reached.size() == 0 || (reached.strides(0) > 0 && reached.strides(1) == 1)),
                 "expected rows of leaves for ferns in eights");
  check_argument(leaves.ndim() == 3 && leaves.shape(2) % kCodeStep == 0 && leaves.shape(2) <= kMaxCodeBytes,
                 "the leaves have an impossible length");
  check_shape(leaves, {reached.shape(0), kFernLeaves, leaves.shape(2)}, "leaves");
  return {reached.data(), size_t(reached.shape(0)), size_t(reached.shape(1)), size_t(reached.strides(0))};
}

py::array sums_of(const py::array_t<uint8_t>& reached, const InPlace<float>& leaves, int threads) {
  const ReachedLeaves rows = checked(reached, leaves);
  return to_array(without_gil([&] { return sum_leaves(rows, leaves.data(), leaves.shape(2), threads); }),
                  {reached.shape(1), leaves.shape(2)});
}

void take_step(const py::array_t<uint8_t>& reached, const Dense<float>& gradients, InPlace<float> leaves,
               InPlace<float> velocities, float rate, float momentum, float decay, int threads) {
  const ReachedLeaves rows = checked(reached, leaves);
  check_shape(gradients, {reached.shape(1), leaves.shape(2)}, "gradients");
  check_shape(velocities, {reached.shape(0), kFernLeaves, leaves.shape(2)}, "velocities");
  float *values = leaves.mutable_data(), *speeds = velocities.mutable_data();
  without_gil([&] {
    descend(rows, gradients.data(), leaves.shape(2), {rate, momentum, decay}, values, speeds, threads);
  });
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

}  // namespace

void bind_fern_training(py::module_& module) {
  py::class_<BitRows>(module, "Answers").def("choose_fern", fern_of);
  py::class_<PatchGeometry>(module, "PatchGeometry")
      .def(py::init([](int columns, int rows, float pixels, bool colour) {
        return PatchGeometry({columns, rows}, pixels, colour);
      }))
      .def_property_readonly("bytes", &PatchGeometry::bytes)
      .def("planes", planes_of)
      .def("reach", reached_of)
      .def("answers", answers_of);
  module.def("sum_leaves", sums_of);
  module.def("descend", take_step);
}

}  // namespace mien::python
