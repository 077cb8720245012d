// NumPy arrays in and out of the engine, without copies.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "mien/core/view.hpp"

namespace mien::python {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;
template <class T>
using InPlace = py::array_t<T, py::array::c_style>;
using Shape = std::vector<py::ssize_t>;

inline ImageView image_view(const py::array& array) {
  const bool colour = array.ndim() == 3 && array.shape(2) >= 3;
  check_argument(array.dtype().kind() == 'u' && array.itemsize() == 1 && (array.ndim() == 2 || colour),
                 "the engine takes uint8 arrays of shape (H, W) or (H, W, 3)");
  const auto side = [&](int axis) {
    return static_cast<int>(std::min<py::ssize_t>(array.shape(axis), INT32_MAX));
  };
  ImageView view(GreyView{static_cast<const uint8_t*>(array.data()), side(1), side(0), array.strides(0)});
  view.bytes_per_pixel = array.strides(1);
  view.bytes_per_channel = colour ? array.strides(2) : 0;
  check_image(view);
  return view;
}

/// From an array, or from a tuple of the arrays of luma, Cb and Cr.
inline ImageView planar_or_packed_view(const py::object& image) {
  const auto view_of = [](const py::handle& array) {
    check_argument(py::isinstance<py::array>(array), "the engine takes arrays");
    return image_view(py::reinterpret_borrow<py::array>(array));
  };
  if (!py::isinstance<py::tuple>(image)) return view_of(image);
  const auto planes = image.cast<py::tuple>();
  ImageView luma = view_of(planes[0]);
  const ImageView blue = view_of(planes[1]), red = view_of(planes[2]);
  for (const ImageView& chroma : {blue, red}) {
    check_argument(chroma.width == ceil_div(luma.width, 2) && chroma.height == ceil_div(luma.height, 2) &&
                       chroma.bytes_per_row == blue.bytes_per_row &&
                       chroma.bytes_per_pixel == blue.bytes_per_pixel && !luma.bytes_per_channel,
                   "Cb and Cr must have half the luma's size, and the same strides");
  }
  luma.chroma = {blue.pixels, red.pixels, blue.bytes_per_row, blue.bytes_per_pixel};
  return luma;
}

inline std::vector<ImageView> image_views(const std::vector<py::array>& arrays) {
  std::vector<ImageView> views;
  for (const py::array& array : arrays) views.push_back(image_view(array));
  return views;
}

inline std::vector<GreyView> grey_views(const std::vector<py::array>& arrays) {
  std::vector<GreyView> views;
  for (const ImageView& view : image_views(arrays)) {
    check_argument(view.bytes_per_channel == 0 && (view.bytes_per_pixel == 1 || view.width == 1),
                   "expected grey rows without gaps");
    views.push_back({view.pixels, view.width, view.height, view.bytes_per_row});
  }
  return views;
}

inline void check_shape(const py::array& array, const Shape& shape, const char* name) {
  check_argument(Shape(array.shape(), array.shape() + array.ndim()) == shape, name, " has the wrong shape");
}

template <class T>
void check_indices(const Dense<T>& indices, size_t limit, const char* name) {
  std::make_unsigned_t<T> highest = 0;
  for (T index : Span<const T>(indices.data(), indices.size()))
    highest = std::max<decltype(highest)>(highest, index);
  check_argument(indices.size() == 0 || highest < limit, name, " holds an index out of range");
}

/// The rows of an array as records, each made of whole elements.
template <class Record, class T>
Span<const Record> records(const Dense<T>& array) {
  constexpr py::ssize_t width = sizeof(Record) / sizeof(T);
  check_argument(array.ndim() >= 2 && array.shape(array.ndim() - 1) == width, "expected rows of ", width,
                 " numbers");
  return {reinterpret_cast<const Record*>(array.data()), static_cast<size_t>(array.size() / width)};
}

template <class Storage>
py::capsule owner_of(Storage storage) {
  return py::capsule(new Storage(std::move(storage)),
                     [](void* owned) { delete static_cast<Storage*>(owned); });
}

/// An array that owns `values`.
template <class T>
py::array_t<T> to_array(std::vector<T> values, Shape shape = {}) {
  if (shape.empty()) shape.push_back(static_cast<py::ssize_t>(values.size()));
  const T* data = values.data();
  return py::array_t<T>(shape, data, owner_of(std::move(values)));
}

inline py::array_t<uint8_t> to_array(GreyImage image) {
  const GreyView view = image.view();
  return py::array_t<uint8_t>(Shape{view.height, view.width}, view.pixels, owner_of(std::move(image)));
}

/// A read-only view of memory that `owner` keeps alive.
inline py::array read_only(const py::dtype& type, Shape shape, const void* data, py::handle owner) {
  py::array view(type, std::move(shape), data, owner);
  view.attr("setflags")("write"_a = false);
  return view;
}

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release released;
  return work();
}

}  // namespace mien::python
