#include "mien/find/find.hpp"

#include "harness.hpp"

int main(int argc, char** argv) {
  return bench::run(argc, argv, 3, "DETECTOR.mien LANDMARKER.mien IMAGE.pgm...", [](const auto& arguments) {
    const auto detector = mien::load_model<mien::AnyCascade>(arguments[0]);
    const auto landmarker = mien::load_model<mien::ShapeModel>(arguments[1]);
    const auto images = bench::read_pgms(arguments, 2);
    bench::on_each_target([&](const char* target) {
      size_t found = 0;
      const auto milliseconds_with = [&](const mien::ShapeModel* model) {
        return bench::milliseconds([&] {
          found = 0;
          for (const auto& image : images) found += mien::find_objects(detector, model, image.view()).size();
        });
      };
      const double whole = milliseconds_with(&landmarker), detecting = milliseconds_with(nullptr);
      std::printf("%-8s %9.3f ms an image, %.3f ms without points, %zu found\n", target,
                  whole / images.size(), detecting / images.size(), found);
    });
  });
}
