#include "harness.hpp"
#include "mien/cascade/detect.hpp"

template <class Model>
void time_detection(const Model& model, const std::vector<mien::GreyImage>& images) {
  bench::on_each_target([&](const char* target) {
    size_t found = 0;
    const double time = bench::milliseconds([&] {
      found = 0;
      for (const auto& image : images) found += mien::detect(model, image.view()).size();
    });
    std::printf("%-8s %9.3f ms an image, %zu found\n", target, time / images.size(), found);
  });
}

int main(int argc, char** argv) {
  return bench::run(argc, argv, 2, "DETECTOR.mien IMAGE.pgm...", [](const auto& arguments) {
    const auto container = mien::Container::read(arguments[0]);
    const auto images = bench::read_pgms(arguments, 1);
    if (container.text("kind") == mien::SoftCascade::kKind)
      return time_detection(mien::SoftCascade(container), images);
    time_detection(mien::Cascade(container), images);
  });
}
