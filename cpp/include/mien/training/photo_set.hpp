// The photos that a soft cascade is trained on. A sample is a pose in one of them, and is cut when it is
// used, so that millions of samples take next to no memory and no two uses of one look the same.
#pragma once

#include "mien/cascade/soft/refine.hpp"
#include "mien/training/variation.hpp"

namespace mien {

/// How a pose lies on the labels of its photo.
struct Match {
  int32_t object = -1;  ///< The one that it overlaps most, counted through all photos.
  float overlap = 0;    ///< Their IoU, with both taken as upright boxes of the window's shape.
  float ignored = 0;    ///< The greatest share of the pose's box that lies in one ignored region.
};

/// How far `PhotoSet::search` takes a cascade.
enum class SearchDepth { windows, candidates, objects };

struct Search {
  int32_t photo;
  float min_size, phase;  ///< As in plan_object_sizes.
};

class PhotoSet {
 public:
  explicit PhotoSet(Size window) : window_(window) {}

  /// The pixels stay the caller's.
  void add(const ColourView& image, Span<const Pose> objects, Span<const Box> ignored) {
    Team alone;
    photos_.push_back(
        {ColourOctaves(image, alone), objects_.size(), objects.size(), {ignored.begin(), ignored.end()}});
    for (const Pose& object : objects) objects_.push_back(plain_box(object));
  }

  size_t size() const { return photos_.size(); }

  Match match(size_t index, const Pose& pose) const {
    const Photo& photo = photos_[index];
    const Box box = plain_box(pose);
    Match best;
    for (size_t i = photo.first_object; i < photo.first_object + photo.objects; ++i) {
      const float overlap = static_cast<float>(overlap_over_union(box, objects_[i]));
      if (overlap > best.overlap) best.object = static_cast<int32_t>(i), best.overlap = overlap;
    }
    for (const Box& region : photo.ignored)
      best.ignored = std::max(best.ignored, static_cast<float>(shared_area(box, region) / area(box)));
    return best;
  }

  std::vector<Candidate> search(const SoftCascade& model, Search search, SearchDepth depth,
                                ScanCost& cost) const {
    const ColourOctaves& image = photos_[search.photo].image;
    const std::vector<float> sizes =
        plan_object_sizes(model, image.size, {search.min_size, HUGE_VAL, model.scale_factor}, search.phase);
    Team alone;
    if (depth == SearchDepth::windows) return scan(model, image, sizes, /*peaks=*/false, alone, cost);
    std::vector<Candidate> found = find_candidates(model, image, sizes, alone, cost);
    if (depth == SearchDepth::objects) return merge(model, std::move(found));
    if (model.stages.size() > 1) drop_duplicates(model, found);
    return found;
  }

  /// Samples that are sorted by photo are cut faster.
  void cut(const PatchGeometry& geometry, const int32_t* photos, Span<const Pose> poses,
           const Variation* variations, uint8_t* patches, int threads) const {
    constexpr size_t kPatchesPerTask = 256;
    share_tasks(ceil_div(poses.size(), kPatchesPerTask), threads, [&](TaskQueue& queue) {
      const PatchCutter cutter(geometry);
      const Buffer<uint8_t> room = Buffer<uint8_t>::zeroed(geometry.bytes());
      for (size_t task; queue.take(task);) {
        const size_t end = std::min(poses.size(), (task + 1) * kPatchesPerTask);
        for (size_t i = task * kPatchesPerTask; i < end; ++i) {
          if (i + 1 < end) prefetch(geometry, photos_[photos[i + 1]].image, poses[i + 1]);
          cutter.cut(photos_[photos[i]].image, poses[i], variations[i], room.data());
          std::copy(room.begin(), room.end(), patches + i * geometry.bytes());
        }
      }
    });
  }

 private:
  struct Photo {
    ColourOctaves image;
    size_t first_object, objects;
    std::vector<Box> ignored;
  };

  Box plain_box(const Pose& pose) const { return box_of({pose.x, pose.y, pose.size, 0, 0}, window_); }

  /// Waiting for a patch's rows one by one would take longer than cutting it.
  static MIEN_INLINE void prefetch(const PatchGeometry& geometry, const ColourOctaves& image,
                                   const Pose& pose) {
    const float step = pose.size / geometry.object_pixels;
    for (int k = 0; k < (image.has_colour() && geometry.colour ? 3 : 1); ++k) {
      const auto [view, scale] = (k ? image.chroma(k - 1) : image.luma()).for_step(step);
      const auto within = [&, shrink = k ? 2 * scale : scale](float place, int side) {
        return static_cast<int>(std::clamp(place / shrink, 0.0f, side - 1.0f));
      };
      const int left = within(pose.x - step * geometry.columns(), view.width);
      const int right = within(pose.x + step * geometry.columns(), view.width);
      const int bottom = within(pose.y + step * geometry.rows(), view.height);
      for (int y = within(pose.y - step * geometry.rows(), view.height); y <= bottom; ++y) {
        for (int x = left; x < right + kMaxVectorBytes; x += kMaxVectorBytes)
          __builtin_prefetch(view.row(y) + std::min(x, right), 0, 2);
      }
    }
  }

  Size window_;
  std::vector<Photo> photos_;
  std::vector<Box> objects_;
};

}  // namespace mien
