#pragma once

#include <cstddef>
#include <cstdint>

#include "mien/core/error.hpp"
#include "mien/core/memory.hpp"

namespace mien {

struct Size {
  int width = 0, height = 0;
};

struct Rect {
  int32_t x = 0, y = 0, width = 0, height = 0;
};

/// A box with fractional edges.
struct Box {
  double x = 0, y = 0, width = 0, height = 0;
};

inline Box box_of(Rect r) { return {1.0 * r.x, 1.0 * r.y, 1.0 * r.width, 1.0 * r.height}; }

/// Grey pixels that someone else owns. Rows may be any distance apart, and may run backwards.
struct GreyView {
  const uint8_t* pixels = nullptr;
  int width = 0, height = 0;
  ptrdiff_t bytes_per_row = 0;

  const uint8_t* row(int y) const { return pixels + y * bytes_per_row; }
  GreyView crop(Rect part) const { return {row(part.y) + part.x, part.width, part.height, bytes_per_row}; }
};

/// Cb and Cr as JPEG defines them, with a sample for each 2x2 pixels of the image.
struct ChromaView {
  const uint8_t *blue = nullptr, *red = nullptr;
  ptrdiff_t bytes_per_row = 0, bytes_per_sample = 1;
};

/// Grey or colour pixels with any strides. For BGR, point `pixels` at red and set `bytes_per_channel` to -1.
struct ImageView {
  const uint8_t* pixels = nullptr;
  int width = 0, height = 0;
  ptrdiff_t bytes_per_row = 0;
  ptrdiff_t bytes_per_pixel = 1;
  ptrdiff_t bytes_per_channel = 0;  ///< From red to green to blue; 0 for grey.
  ChromaView chroma;                ///< If it is given, the grey pixels are the luma of a colour image.

  ImageView() = default;
  ImageView(GreyView grey)
      : pixels(grey.pixels), width(grey.width), height(grey.height), bytes_per_row(grey.bytes_per_row) {}

  static ImageView rgb(const uint8_t* pixels, int width, int height, ptrdiff_t bytes_per_row) {
    ImageView view(GreyView{pixels, width, height, bytes_per_row});
    view.bytes_per_pixel = 3;
    view.bytes_per_channel = 1;
    return view;
  }

  /// For the planes that a JPEG or video decoder holds.
  static ImageView ycbcr(GreyView luma, ChromaView chroma) {
    ImageView view(luma);
    view.chroma = chroma;
    return view;
  }

  const uint8_t* at(int x, int y) const { return pixels + y * bytes_per_row + x * bytes_per_pixel; }
};

/// Keeps every pixel offset and box edge inside 32 bits, with room for upsampling.
inline constexpr int kMaxImageSide = 1 << 24;

inline void check_image(const ImageView& image) {
  check_image_size(image.pixels && image.width > 0 && image.height > 0 && image.width <= kMaxImageSide &&
                       image.height <= kMaxImageSide,
                   "an image's sides must be 1 to ", kMaxImageSide, " pixels, got ", image.width, "x",
                   image.height);
}

class GreyImage {
 public:
  GreyImage() = default;
  explicit GreyImage(Size size) : size_(size), pixels_(static_cast<size_t>(size.width) * size.height) {}

  uint8_t* row(int y) const { return pixels_.data() + static_cast<size_t>(y) * size_.width; }
  GreyView view() const { return {pixels_.data(), size_.width, size_.height, size_.width}; }

 private:
  Size size_;
  Buffer<uint8_t> pixels_;
};

}  // namespace mien
