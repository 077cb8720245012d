#include "mien/training/photo_set.hpp"

#include "arrays.hpp"

namespace mien::python {
namespace {

/// Keeps the arrays of its photos alive.
struct OwnedPhotoSet : PhotoSet {
  using PhotoSet::PhotoSet;
  std::vector<py::array> planes;
};

Span<const Pose> checked_poses(const Dense<float>& poses) {
  const auto rows = records<Pose>(poses);
  for (const Pose& pose : rows)
    check_argument(std::isfinite(pose.x + pose.y + pose.size + pose.angle) && pose.size > 0,
                   "a pose is impossible");
  return rows;
}

void add_photo(OwnedPhotoSet& photos, const std::vector<py::array>& planes, const Dense<float>& objects,
               const Dense<double>& ignored) {
  const std::vector<GreyView> views = grey_views(planes);
  check_argument(views.size() == 1 || views.size() == 3, "expected luma, or luma, Cb and Cr");
  ColourView image{views[0]};
  std::copy(views.begin() + 1, views.end(), image.chroma.begin());
  photos.add(image, checked_poses(objects), records<Box>(ignored));
  photos.planes.insert(photos.planes.end(), planes.begin(), planes.end());
}

Span<const Pose> poses_in(const PhotoSet& photos, const Dense<int32_t>& indices, const Dense<float>& poses) {
  const Span<const Pose> rows = checked_poses(poses);
  check_shape(indices, {py::ssize_t(rows.size())}, "photos");
  check_indices(indices, photos.size(), "photos");
  return rows;
}

py::tuple match_poses(const OwnedPhotoSet& photos, const Dense<int32_t>& indices, const Dense<float>& poses) {
  const Span<const Pose> rows = poses_in(photos, indices, poses);
  std::vector<int32_t> objects(rows.size());
  std::vector<float> overlaps(rows.size()), ignored(rows.size());
  without_gil([&] {
    for (size_t i = 0; i < rows.size(); ++i) {
      const Match match = photos.match(indices.data()[i], rows[i]);
      objects[i] = match.object, overlaps[i] = match.overlap, ignored[i] = match.ignored;
    }
  });
  return py::make_tuple(to_array(std::move(objects)), to_array(std::move(overlaps)),
                        to_array(std::move(ignored)));
}

py::tuple search_photo(const OwnedPhotoSet& photos, const SoftCascade& model, int32_t index, float min_size,
                       float phase, SearchDepth depth) {
  check_argument(size_t(index) < photos.size() && phase >= 0 && phase <= 1,
                 "there is no such photo or phase");
  ScanCost cost;
  std::vector<float> poses, scores;
  without_gil([&] {
    for (const auto& [pose, score] : photos.search(model, {index, min_size, phase}, depth, cost)) {
      poses.insert(poses.end(), {pose.x, pose.y, pose.size, pose.angle, pose.stretch});
      scores.push_back(score);
    }
  });
  const Shape shape{py::ssize_t(scores.size()), sizeof(Pose) / sizeof(float)};
  return py::make_tuple(to_array(std::move(poses), shape), to_array(std::move(scores)), cost.windows);
}

void cut_patches(const OwnedPhotoSet& photos, const PatchGeometry& geometry, const Dense<int32_t>& indices,
                 const Dense<float>& poses, const Dense<float>& variations, InPlace<uint8_t> patches,
                 int threads) {
  const Span<const Pose> rows = poses_in(photos, indices, poses);
  check_shape(variations, {indices.size(), sizeof(Variation) / sizeof(float)}, "variations");
  check_shape(patches, {indices.size(), geometry.bytes()}, "patches");
  const Variation* changes = records<Variation>(variations).data();
  uint8_t* out = patches.mutable_data();
  without_gil([&] { photos.cut(geometry, indices.data(), rows, changes, out, threads); });
}

py::array moved_poses(const Dense<float>& poses, const Dense<float>& moves) {
  const Span<const Pose> rows = records<Pose>(poses);
  check_shape(moves, {py::ssize_t(rows.size()), kMoveOutputs}, "moves");
  py::array_t<float> result(Shape{py::ssize_t(rows.size()), sizeof(Pose) / sizeof(float)});
  Pose* out = reinterpret_cast<Pose*>(result.mutable_data());
  for (size_t i = 0; i < rows.size(); ++i) out[i] = moved(rows[i], moves.data() + i * kMoveOutputs);
  return result;
}

py::list planes_of(const py::array& image) {
  const ImageView view = image_view(image);
  Team alone;
  const AsColour converted = without_gil([&] { return AsColour(view, /*wanted=*/true, alone); });
  const auto& [luma, chroma] = converted.view();
  py::list planes;
  for (const GreyView& plane : {luma, chroma[0], chroma[1]}) {
    if (plane.pixels) planes.append(to_array(to_grey(plane, GreyFormula::luma)));
  }
  return planes;
}

}  // namespace

void bind_photo_set(py::module_& module) {
  py::enum_<SearchDepth>(module, "SearchDepth")
      .value("WINDOWS", SearchDepth::windows)
      .value("CANDIDATES", SearchDepth::candidates)
      .value("OBJECTS", SearchDepth::objects);
  py::class_<OwnedPhotoSet>(module, "PhotoSet")
      .def(py::init(
          [](int width, int height) { return std::make_unique<OwnedPhotoSet>(Size{width, height}); }))
      .def("add", add_photo)
      .def("match", match_poses)
      .def("search", search_photo)
      .def("cut", cut_patches);
  module.def("moved", moved_poses);
  module.def("to_ycbcr", planes_of);
}

}  // namespace mien::python
