// Writes a detector, a landmarker and an image, for the manual's example and the benchmark binaries to run
// on.
#include "soft_models.hpp"

namespace {

void write(const char* name, const std::string& header, mien::Span<const uint8_t> bytes) {
  std::ofstream(name, std::ios::binary) << header << std::string(bytes.begin(), bytes.end());
}

}  // namespace

int main() {
  mien::test::Random random(1);
  write("detector.mien", "", random_soft_cascade(random).bytes());
  write("landmarker.mien", "", random_shape_model(random, {}).bytes());
  write("image.pgm", "P5 96 64 255\n", mien::test::Picture(random, {96, 64}).pixels);
}
