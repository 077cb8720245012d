// Colour as a soft cascade reads it: luma at full size, and Cb and Cr at half size.
#pragma once

#include "mien/core/team.hpp"
#include "mien/image/grey.hpp"
#include "mien/image/octaves.hpp"

namespace mien {

/// The chroma of a grey pixel.
inline constexpr int kNoChroma = 128;

struct ColourView {
  GreyView luma;
  std::array<GreyView, 2> chroma{};  ///< Cb and Cr. A grey image has no pixels in them.

  bool has_colour() const { return chroma[0].pixels; }
};

/// The planes of any image: its own where they can be read in place, else converted copies.
class AsColour {
 public:
  /// Unless colour is `wanted`, the result is grey.
  AsColour(const ImageView& image, bool wanted, Team& team) : image_(image) {
    check_image(image);
    view_.luma = {image.pixels, image.width, image.height, image.bytes_per_row};
    if (image.bytes_per_channel != 0 || image.bytes_per_pixel != 1) {
      copies_luma_ = true;
      view_.luma = (luma_ = GreyImage({image.width, image.height})).view();
    }
    if (wanted && (image.chroma.blue || image.bytes_per_channel != 0)) {
      copies_chroma_ = !image.chroma.blue || image.chroma.bytes_per_sample != 1;
      for (int k = 0; k < 2; ++k) {
        if (copies_chroma_) chroma_[k] = GreyImage(half());
        view_.chroma[k] = copies_chroma_ ? chroma_[k].view() : given_chroma(k);
      }
    }
    if (!copies_luma_ && !copies_chroma_) return;
    team.share(ceil_div(image.height, kRowsPerTask), [&](TaskQueue& queue) {
      const GreyImage room({image.width + 1, 1});
      for (size_t task; queue.take(task);) {
        const int first = static_cast<int>(task) * kRowsPerTask;
        for (int y = first; y < std::min(first + kRowsPerTask, image.height); ++y)
          convert_row(y, room.row(0));
      }
    });
  }

  const ColourView& view() const { return view_; }

 private:
  static constexpr int kRowsPerTask = 64;
  /// Rounding is a little under a half, so that pure blue and pure red do not reach 256.
  static constexpr int kChromaOffset = (kNoChroma << 15) + 16383;
  static constexpr GreyWeights kChromaWeights[2] = {{-5529, -10855, 16384, kChromaOffset},
                                                    {16384, -13720, -2664, kChromaOffset}};

  Size half() const { return {ceil_div(image_.width, 2), ceil_div(image_.height, 2)}; }

  GreyView given_chroma(int k) const {
    const ChromaView& given = image_.chroma;
    return {k ? given.red : given.blue, half().width, half().height, given.bytes_per_row};
  }

  void convert_row(int y, uint8_t* room) const {
    const auto convert = MIEN_DISPATCH(convert_row_to_grey);
    const GreyWeights luma(GreyFormula::luma);
    if (copies_luma_) convert(image_, y, luma, luma_.row(y));
    // Colour changes slowly, so the even rows stand for the odd ones. That halves the work.
    for (int k = 0; k < 2 && copies_chroma_ && y % 2 == 0; ++k) {
      if (image_.chroma.blue) {
        ImageView samples(given_chroma(k));
        samples.bytes_per_pixel = image_.chroma.bytes_per_sample;
        convert(samples, y / 2, luma, chroma_[k].row(y / 2));
      } else {
        convert(image_, y, kChromaWeights[k], room);
        room[image_.width] = room[image_.width - 1];
        MIEN_DISPATCH(halve)({room, 2 * half().width, 2, 0}, chroma_[k].row(y / 2));
      }
    }
  }

  ImageView image_;
  bool copies_luma_ = false, copies_chroma_ = false;
  GreyImage luma_, chroma_[2];
  ColourView view_;
};

/// Each plane with its halvings, down to a longer side of about eight pixels.
class ColourOctaves {
 public:
  ColourOctaves(const ColourView& image, Team& team)
      : size{image.luma.width, image.luma.height}, planes_(image.has_colour() ? 3 : 1) {
    team.share(planes_.size(), [&](TaskQueue& queue) {
      for (size_t k; queue.take(k);) {
        const GreyView plane = k ? image.chroma[k - 1] : image.luma;
        planes_[k] = Octaves(plane, std::max(plane.width, plane.height) / 8.0);
      }
    });
  }

  bool has_colour() const { return planes_.size() > 1; }
  const Octaves& luma() const { return planes_[0]; }
  const Octaves& chroma(int k) const { return planes_[1 + k]; }

  Size size;

 private:
  std::vector<Octaves> planes_;
};

}  // namespace mien
