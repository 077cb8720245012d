// Whole-image integrals that never wrap. The scan keeps narrower ones of its own (cascade/classic/tile.inl).
#pragma once

#include <algorithm>
#include <array>

#include "mien/core/view.hpp"

namespace mien {

enum class IntegralKind { plain, squared, tilted };

struct Corner {
  int x, y;
};

/// A rectangle's sum is the table at corners 0 and 3, less the table at corners 1 and 2.
/// A tilted rectangle hangs from (x, y): its width runs down to the right and its height down to the left.
inline std::array<Corner, 4> corners(Rect r, bool tilted) {
  if (!tilted)
    return {{{r.x, r.y}, {r.x + r.width, r.y}, {r.x, r.y + r.height}, {r.x + r.width, r.y + r.height}}};
  return {{{r.x, r.y},
           {r.x + r.width, r.y + r.width},
           {r.x - r.height, r.y + r.height},
           {r.x + r.width - r.height, r.y + r.width + r.height}}};
}

inline bool fits(Rect r, bool tilted, Size size) {
  const int64_t x = r.x, y = r.y, width = r.width, height = r.height;
  return width >= 0 && height >= 0 && y >= 0 && x >= (tilted ? height : 0) && x + width <= size.width &&
         y + height + (tilted ? width : 0) <= size.height;
}

/// A table of (height + 1) x (width + 1) sums. Entry (X, Y) covers the pixels with y < Y and either x < X or,
/// if tilted, |x - X + 1| <= Y - y - 1.
class IntegralImage {
 public:
  IntegralImage(GreyView image, IntegralKind kind)
      : size_{image.width, image.height}, kind_(kind), table_(columns() * (image.height + size_t{1})) {
    std::fill_n(table_.data(), columns(), 0);
    if (kind == IntegralKind::tilted) {
      fill_tilted(image);
    } else if (kind == IntegralKind::squared) {
      fill_upright<true>(image);
    } else {
      fill_upright<false>(image);
    }
  }

  Size size() const { return size_; }
  bool tilted() const { return kind_ == IntegralKind::tilted; }
  const int64_t* row(int y) const { return &table_[y * columns()]; }

  /// Requires fits(rect, tilted(), size()).
  int64_t sum(Rect rect) const {
    const auto [a, b, c, d] = corners(rect, tilted());
    return row(a.y)[a.x] - row(b.y)[b.x] - row(c.y)[c.x] + row(d.y)[d.x];
  }

 private:
  size_t columns() const { return size_.width + size_t{1}; }

  template <bool Squared>
  void fill_upright(GreyView image) {
    for (int y = 0; y < image.height; ++y) {
      const uint8_t* pixels = image.row(y);
      const int64_t* above = row(y);
      int64_t* sums = &table_[(y + 1) * columns()];
      int64_t running = sums[0] = 0;
      for (int x = 0; x < image.width; ++x) {
        running += Squared ? pixels[x] * pixels[x] : pixels[x];
        sums[x + 1] = above[x + 1] + running;
      }
    }
  }

  void fill_tilted(GreyView image) {
    const int width = image.width;
    table_[columns()] = 0;
    std::copy_n(image.row(0), width, &table_[columns() + 1]);
    for (int y = 2; y <= image.height; ++y) {
      const uint8_t *near = image.row(y - 1), *far = image.row(y - 2);
      const int64_t *above = row(y - 1), *two_above = row(y - 2);
      int64_t* __restrict sums = &table_[y * columns()];
      sums[0] = above[1];
      for (int x = 1; x < width; ++x)
        sums[x] = above[x - 1] + above[x + 1] - two_above[x] + near[x - 1] + far[x - 1];
      sums[width] = above[width - 1] + near[width - 1] + far[width - 1];
    }
  }

  Size size_;
  IntegralKind kind_;
  Buffer<int64_t> table_;
};

}  // namespace mien
