// The migration of landmarkers from release 0.2.0, whose card named a box style and left the rest to the
// program.
#pragma once

#include "mien/core/legacy_card.hpp"

namespace mien {

/// Returns the arrays of box styles that give such a model the results that it had. The numbers never change.
inline Container legacy_box_styles(const Container& model) {
  const std::pair<std::string_view, std::vector<double>> known[] = {{"300w", {0, 0, 1, 1, 0}},
                                                                    {"dlib", {0.02, -0.08, 1.09, 1.09, 0}},
                                                                    {"opencv", {0, -0.17, 1.21, 1.21, 0}},
                                                                    {"wider", {0, -0.165, 1, 1.31, 1}}};
  const std::string own(optional_text(model, "box_style"));
  std::string names;
  std::vector<double> styles, tall_boxes, tolerates_reduction{own.empty() ? 0.0 : 1.0};
  for (const auto& [name, style] : known) {
    if (own.empty()) break;
    names += std::string(name) + ' ';
    styles.insert(styles.end(), style.begin(), style.end());
  }
  if (own == "300w") tall_boxes = {3, 1.15, 1.27, 7};
  const auto text = [](const char* name, const std::string& value) {
    return NamedArray{name, ElementType::of<uint8_t>(), value.data(), value.size()};
  };
  return Container::pack({text("box_style", own), text("box_style_names", names),
                          NamedArray::of("box_styles", styles), NamedArray::of("tall_boxes", tall_boxes),
                          NamedArray::of("tolerates_reduction", tolerates_reduction)});
}

}  // namespace mien
