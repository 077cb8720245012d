// Prints what the pipeline finds in raw RGB pixels: a line of numbers for each object.
#include <cstdio>
#include <mien/mien.hpp>

int main(int, char** argv) {
  const auto detector = mien::load_model<mien::AnyCascade>(argv[1]);
  const auto landmarker = mien::load_model<mien::ShapeModel>(argv[2]);
  const int width = std::stoi(argv[4]), height = std::stoi(argv[5]);
  std::vector<uint8_t> rgb(3 * width * height);
  std::ifstream(argv[3], std::ios::binary).read(reinterpret_cast<char*>(rgb.data()), rgb.size());
  const auto image = mien::ImageView::rgb(rgb.data(), width, height, 3 * width);
  mien::FindOptions options;
  options.min_size = 40;
  options.angles = {0, 60};
  for (const mien::FoundObject& each : mien::find_objects(detector, &landmarker, image, options)) {
    const auto [x, y, across, down] = each.box;
    std::printf("%a %a %a %a %a %a %a", x, y, across, down, each.score, each.angle, each.confidence);
    for (mien::Point point : each.points) std::printf(" %a %a", point.x, point.y);
    std::printf("\n");
  }
}
