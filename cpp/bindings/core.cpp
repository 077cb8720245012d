#include "arrays.hpp"

#include <pybind11/stl/filesystem.h>

#include "mien/core/container.hpp"
#include "mien/image/grey.hpp"
#include "mien/image/integral.hpp"
#include "mien/image/resize.hpp"

namespace mien::python {
namespace {

void translate_errors(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const ModelError& error) {
    // The message may quote bytes of a damaged file.
    const py::object text = py::bytes(error.what()).attr("decode")("utf-8", "replace");
    py::set_error(py::module_::import("mien.errors").attr("ModelError"), text);
  } catch (const ImageError& error) {
    py::set_error(py::module_::import("mien.errors").attr("ImageError"), error.what());
  }
}

void bind_targets(py::module_& module) {
  module.def("simd_targets", [] {
    std::vector<std::string> names;
    for (Target target : supported_targets()) names.push_back(target_name(target));
    return names;
  });
  module.def("simd_target", [] { return target_name(active_target()); });
  module.def("set_simd_target", [](const std::string& name) { active_target() = target_named(name); });
}

void bind_container(py::module_& module) {
  py::class_<Container>(module, "Container")
      .def_static("read", &Container::read, py::call_guard<py::gil_scoped_release>())
      .def_static("from_bytes",
                  [](const Dense<uint8_t>& bytes) {
                    return Container::from_bytes({bytes.data(), size_t(bytes.size())});
                  })
      .def_static("pack",
                  [](const std::vector<std::pair<std::string, py::array>>& arrays) {
                    std::vector<NamedArray> named;
                    for (const auto& [name, array] : arrays) {
                      check_argument(array.flags() & py::array::c_style, "array '", name,
                                     "' is not contiguous");
                      const ElementType type{array.dtype().kind(), static_cast<uint8_t>(array.itemsize())};
                      named.push_back({name, type, array.data(), size_t(array.size())});
                    }
                    return Container::pack(named);
                  })
      .def("bytes",
           [](py::object self) {
             const auto bytes = self.cast<const Container&>().bytes();
             return read_only(py::dtype::of<uint8_t>(), {py::ssize_t(bytes.size())}, bytes.data(), self);
           })
      .def("arrays", [](py::object self) {
        py::dict views;
        for (const NamedArray& array : self.cast<const Container&>().arrays()) {
          const py::dtype type(message(array.type.kind, int{array.type.size}));
          views[array.name.c_str()] = read_only(type, {py::ssize_t(array.count)}, array.data, self);
        }
        return views;
      });
}

void bind_integral(py::module_& module) {
  py::class_<IntegralImage>(module, "IntegralImage")
      .def(py::init([](const py::array& image, bool squared, bool tilted) {
        const ImageView view = image_view(image);
        const auto kind = tilted    ? IntegralKind::tilted
                          : squared ? IntegralKind::squared
                                    : IntegralKind::plain;
        return without_gil([&] { return IntegralImage(AsGrey(view, GreyFormula::luma).view(), kind); });
      }))
      .def("table",
           [](py::object self) {
             const auto& integral = self.cast<const IntegralImage&>();
             const Shape shape{integral.size().height + 1, integral.size().width + 1};
             return read_only(py::dtype::of<int64_t>(), shape, integral.row(0), self);
           })
      .def("sums", [](const IntegralImage& integral, const Dense<int32_t>& rects) {
        std::vector<int64_t> sums;
        for (const Rect& r : records<Rect>(rects)) {
          check_argument(fits(r, integral.tilted(), integral.size()), "rectangle (", r.x, ", ", r.y, ", ",
                         r.width, ", ", r.height, ") leaves the ", integral.size().width, "x",
                         integral.size().height, " image");
          sums.push_back(integral.sum(r));
        }
        return to_array(std::move(sums));
      });
}

}  // namespace

void bind_core(py::module_& module) {
  py::register_local_exception_translator(translate_errors);
  module.def("to_grey", [](const py::array& image, int formula) {
    const ImageView view = image_view(image);
    return to_array(without_gil([&] { return to_grey(view, static_cast<GreyFormula>(formula != 0)); }));
  });
  module.def("resize", [](const py::array& image, int width, int height) {
    const ImageView view = image_view(image);
    return to_array(
        without_gil([&] { return resize(AsGrey(view, GreyFormula::luma).view(), {width, height}); }));
  });
  bind_targets(module);
  bind_container(module);
  bind_integral(module);
}

}  // namespace mien::python
