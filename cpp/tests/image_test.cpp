#include "check.hpp"
#include "mien/image/colour.hpp"
#include "mien/image/grey.hpp"
#include "mien/image/integral.hpp"
#include "mien/image/levels.hpp"
#include "mien/image/resize.hpp"
#include "random.hpp"

namespace mien::test {
namespace {

constexpr int kWidest = 127;

void check_grey(const ImageView& image) {
  const GreyImage luma = to_grey(image, GreyFormula::luma), mean = to_grey(image, GreyFormula::mean);
  const ptrdiff_t next = image.bytes_per_channel;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const int red = image.at(x, y)[0], green = image.at(x, y)[next], blue = image.at(x, y)[2 * next];
      CHECK_FOR(luma.row(y)[x] == (9798 * red + 19235 * green + 3735 * blue + 16384) / 32768, image.width,
                next, x);
      CHECK_FOR(mean.row(y)[x] == (red + green + blue) / 3, image.width, next, x);
    }
  }
}

TEST(grey_equals_its_formula_in_every_layout) {
  Random random(1);
  for (int width = 1; width <= kWidest; ++width) {
    for (int channels : {3, 4, 5}) {
      const Picture bytes(random, {width * channels, 2});
      ImageView image = ImageView::rgb(bytes.pixels.data(), width, 2, width * channels);
      image.bytes_per_pixel = channels;
      check_grey(image);
      image.pixels += 2;
      image.bytes_per_channel = -1;
      check_grey(image);
      image.bytes_per_channel = 0;
      check_grey(image);
    }
  }
}

/// JPEG's formulas, on the mean of two neighbours in an even row. The last of an odd row stands alone.
void check_chroma(const ImageView& image, Team& team) {
  const AsColour converted(image, /*wanted=*/true, team);
  const auto& [luma, chroma] = converted.view();
  const GreyImage grey = to_grey(image, GreyFormula::luma);
  for (int y = 0; y < image.height; ++y)
    CHECK(std::equal(luma.row(y), luma.row(y) + image.width, grey.row(y)));
  constexpr double weights[2][3] = {{-0.168736, -0.331264, 0.5}, {0.5, -0.418688, -0.081312}};
  for (int k = 0; k < 2; ++k) {
    const GreyView plane = chroma[k];
    CHECK(plane.width == (image.width + 1) / 2 && plane.height == (image.height + 1) / 2);
    for (int i = 0; i < plane.width * plane.height; ++i) {
      const int x = i % plane.width, y = i / plane.width;
      double exact = 128;
      for (int column : {2 * x, std::min(2 * x + 1, image.width - 1)}) {
        for (int c = 0; c < 3; ++c)
          exact += weights[k][c] * image.at(column, 2 * y)[c * image.bytes_per_channel] / 2;
      }
      CHECK_FOR(std::fabs(plane.row(y)[x] - exact) <= 1.01, image.width, image.bytes_per_pixel, k, x, y);
    }
  }
}

TEST(chroma_equals_its_formula_in_every_layout) {
  Random random(4);
  Team::gather(2, [&](Team& team) {
    for (int width = 1; width <= kWidest; ++width) {
      for (int channels : {3, 4}) {
        const int height = width % 40 == 1 ? 131 : 1 + width % 5;
        Picture bytes(random, {width * channels, height});
        // Pure colours take chroma to the ends of its range.
        for (uint8_t& byte : bytes.pixels) byte = width % 3 ? byte : byte % 2 * 255;
        ImageView image = ImageView::rgb(bytes.pixels.data(), width, height, width * channels);
        image.bytes_per_pixel = channels;
        check_chroma(image, team);
        image.pixels += 2;
        image.bytes_per_channel = -1;
        check_chroma(image, team);
        CHECK(!AsColour(image, /*wanted=*/false, team).view().has_colour());
      }
    }
  });
}

TEST(given_chroma_is_kept_whether_planar_or_interleaved) {
  Random random(5);
  Team alone;
  for (int width = 1; width <= kWidest; ++width) {
    const int height = 1 + width % 5, columns = (width + 1) / 2, rows = (height + 1) / 2;
    const Picture luma(random, {width, height}), both(random, {2 * columns, rows});
    const uint8_t* first = both.pixels.data();
    CHECK(!AsColour(luma.view, /*wanted=*/true, alone).view().has_colour());
    for (const ChromaView& given : {ChromaView{first, first + columns * rows, columns, 1},
                                    ChromaView{first, first + 1, 2 * columns, 2}}) {
      const AsColour converted(ImageView::ycbcr(luma.view, given), /*wanted=*/true, alone);
      const auto& [own_luma, chroma] = converted.view();
      CHECK(own_luma.pixels == luma.view.pixels &&
            (chroma[0].pixels == first) == (given.bytes_per_sample == 1));
      for (int i = 0; i < columns * rows; ++i) {
        const int x = i % columns, y = i / columns;
        const ptrdiff_t at = y * given.bytes_per_row + x * given.bytes_per_sample;
        CHECK_FOR(chroma[0].row(y)[x] == given.blue[at] && chroma[1].row(y)[x] == given.red[at], width, i);
      }
    }
  }
}

TEST(a_faint_image_gains_as_much_in_chroma_as_in_luma) {
  const uint8_t luma[] = {100, 110, 120, 146}, blue[] = {128, 138}, red[] = {120, 255};
  const Levelled levelled({{luma, 4, 1, 4}, {GreyView{blue, 2, 1, 2}, GreyView{red, 2, 1, 2}}});
  const auto& [bright, chroma] = levelled.view();
  CHECK(bright.pixels[3] - bright.pixels[0] == 5 * 46);
  CHECK(chroma[0].pixels[0] == 128 && chroma[0].pixels[1] == 178);
  CHECK(chroma[1].pixels[0] == 88 && chroma[1].pixels[1] == 255);
}

/// The weight of each sample of an axis of `from` samples in output `index` of `to`, out of 256.
std::vector<int> bilinear_weights(int from, int to, int index) {
  const double position = std::clamp((index + 0.5) * (1 / (1.0 * to / from)) - 0.5, 0.0, from - 1.0);
  const int first = static_cast<int>(position),
            weight = static_cast<int>(std::lrint(256 * (position - first)));
  std::vector<int> weights(from + 1);
  weights[first] = 256 - weight;
  weights[first + 1] = weight;
  return weights;
}

void check_resize(GreyView source, Size size) {
  const GreyImage resized = resize(source, size);
  for (int y = 0; y < size.height; ++y) {
    const auto down = bilinear_weights(source.height, size.height, y);
    for (int x = 0; x < size.width; ++x) {
      const auto across = bilinear_weights(source.width, size.width, x);
      int sum = 32768;
      for (int u = 0; u < source.width; ++u) {
        for (int v = 0; across[u] && v < source.height; ++v) sum += across[u] * down[v] * source.row(v)[u];
      }
      CHECK_FOR(resized.row(y)[x] == sum >> 16, source.width, size.width, x, y);
    }
  }
}

TEST(resize_is_bilinear_from_and_to_every_width) {
  Random random(2);
  for (int width = 1; width <= kWidest; ++width) {
    const Picture picture(random, {width, 4}), other(random, {random.between(1, 300), 3});
    for (int to : {1, width, width / 2 + 1, width * 9 / 10 + 1, width + 7})
      check_resize(picture.view, {to, random.between(1, 5)});
    check_resize(other.view, {width, 2});
    check_resize({picture.view.row(3), width, 4, -width}, {width / 3 + 1, 3});
  }
}

int64_t sum_by_definition(GreyView image, IntegralKind kind, Corner corner) {
  int64_t sum = 0;
  for (int y = 0; y < corner.y; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const int pixel = image.row(y)[x];
      const bool covered =
          kind == IntegralKind::tilted ? std::abs(x - corner.x + 1) < corner.y - y : x < corner.x;
      if (covered) sum += kind == IntegralKind::squared ? pixel * pixel : pixel;
    }
  }
  return sum;
}

TEST(integrals_equal_their_definition_at_every_width) {
  Random random(3);
  for (int width = 1; width <= kWidest; ++width) {
    const Picture picture(random, {width, 1 + (width + 3) % 5});
    for (IntegralKind kind : {IntegralKind::plain, IntegralKind::squared, IntegralKind::tilted}) {
      const IntegralImage integral(picture.view, kind);
      for (int y = 0; y <= picture.view.height; ++y) {
        for (int x = 0; x <= width; ++x)
          CHECK_FOR(integral.row(y)[x] == sum_by_definition(picture.view, kind, {x, y}), width, int(kind), x,
                    y);
      }
    }
  }
}

TEST(an_empty_image_is_refused) {
  const uint8_t pixel = 0;
  CHECK(throws<std::invalid_argument>("got 0x1",
                                      [&] { to_grey(GreyView{&pixel, 0, 1, 0}, GreyFormula::luma); }));
  CHECK(throws<std::invalid_argument>("got 2x0", [&] { resize({&pixel, 1, 1, 1}, {2, 0}); }));
}

}  // namespace
}  // namespace mien::test
