// The ways in which detectors draw boxes around the object that a landmarker knows.
#pragma once

#include <optional>

#include "mien/core/view.hpp"
#include "mien/geometry/similarity.hpp"
#include "mien/shape/legacy_box_styles.hpp"

namespace mien {

/// One way of drawing boxes, measured against a reference box that all the styles of a model share.
struct BoxStyle {
  Point shift;  ///< Of the centre, in sizes of the reference box.
  Point scale;
  /// Not 0 if these boxes lie so steadily on the object that a fit can start straight from them.
  double is_steady = 0;
};

/// Redraws a box of one style as the other style would have it, on average.
inline Box restyle(const Box& box, const BoxStyle& from, const BoxStyle& to) {
  const Point shift{(to.shift.x - from.shift.x) / from.scale.x, (to.shift.y - from.shift.y) / from.scale.y};
  const Point scale{to.scale.x / from.scale.x, to.scale.y / from.scale.y};
  return {box.x + box.width * (shift.x + (1 - scale.x) / 2),
          box.y + box.height * (shift.y + (1 - scale.y) / 2), box.width * scale.x, box.height * scale.y};
}

/// When no style is named, a tall box may be of a taller style than the model's own. Aspects are height over
/// width.
struct TallBoxRule {
  double style;         ///< The index of the taller style.
  double least_aspect;  ///< A box up to this aspect is always taken as it is.
  double even_aspect;   ///< At this aspect both styles are equally likely.
  double steepness;     ///< The odds for the taller style grow as this power of the aspect.
};

/// The styles that a landmarker knows. Most know none, and take every box as it is.
class BoxStyles {
 public:
  BoxStyles() = default;

  explicit BoxStyles(const Container& model) {
    const Container arrays = model.has("box_styles") ? model : legacy_box_styles(model);
    const auto styles = arrays.get<double, BoxStyle>("box_styles");
    check_model(styles.size() <= kMostStyles, "it has ", styles.size(), " box styles, expected at most ",
                kMostStyles);
    styles_.assign(styles.begin(), styles.end());
    std::istringstream words{std::string(arrays.text("box_style_names"))};
    for (std::string name; names_.size() <= kMostStyles && words >> name;) names_.push_back(name);
    check_model(names_.size() == styles_.size(), "the box styles do not match their names");
    for (const auto& [shift, scale, is_steady] : styles_) {
      check_model(length(shift) <= kMostScale && is_scale(scale.x) && is_scale(scale.y),
                  "a box style is out of range");
    }
    own_name_ = arrays.text("box_style");
    check_model(own() || (own_name_.empty() && styles_.empty()), "it has the unknown box style '",
                own_name_.substr(0, 60), "'");
    for (const TallBoxRule& rule : arrays.get<double, TallBoxRule>("tall_boxes")) {
      check_model(!tall_boxes && rule.style >= 0 && rule.style < static_cast<double>(styles_.size()),
                  "the rule for tall boxes must name one box style");
      tall_boxes = rule;
    }
    tolerates_reduction = arrays.integer("tolerates_reduction", 0, 1);
  }

  /// The style of the boxes that the model was trained on, or null.
  const BoxStyle* own() const { return find(own_name_); }
  const BoxStyle& tall() const { return styles_[static_cast<size_t>(tall_boxes->style)]; }

  const BoxStyle* find(std::string_view name) const {
    const auto found = std::find(names_.begin(), names_.end(), name);
    return found == names_.end() ? nullptr : &styles_[found - names_.begin()];
  }

  /// As `find`, for a name that a caller gave.
  const BoxStyle& named(std::string_view name) const {
    if (const BoxStyle* style = find(name)) return *style;
    check_argument(own(),
                   "box_style cannot be given: this model knows only the boxes that it was trained on");
    std::string known;
    for (const std::string& each : names_) known += each + ", ";
    throw std::invalid_argument(message("box_style must be one of ", known, "got '", name, "'"));
  }

  std::optional<TallBoxRule> tall_boxes;
  /// Whether a large object fits about as well in an image that was decoded at a reduced size.
  bool tolerates_reduction = false;

 private:
  static constexpr size_t kMostStyles = 64;
  static constexpr double kMostScale = 100;

  static bool is_scale(double value) { return value >= 1 / kMostScale && value <= kMostScale; }

  std::vector<std::string> names_;
  std::vector<BoxStyle> styles_;
  std::string own_name_;
};

}  // namespace mien
