#include "mien/find/fit_detections.hpp"

#include "check.hpp"
#include "mien/find/bundled.hpp"
#include "models.hpp"

namespace mien::test {
namespace {

/// A model without trees, whose fits stay where they start.
Container still_model(const std::vector<NamedArray>& more) {
  Random random(1);
  ShapeRecipe recipe;
  recipe.levels = 1, recipe.trees = 1;
  const Container plain = random_shape_model(random, recipe);
  const std::vector<float> zeros(plain.get<float>("leaves").size());
  std::vector<NamedArray> arrays = more;
  for (const NamedArray& array : plain.arrays()) {
    if (array.name != "card")
      arrays.push_back(array.name == "leaves" ? NamedArray::of("leaves", zeros) : array);
  }
  return Container::pack(arrays);
}

NamedArray text(const char* name, std::string_view value) {
  return {name, ElementType::of<uint8_t>(), value.data(), value.size()};
}

TEST(a_card_is_read_at_its_top_level_only) {
  CHECK(card_entry(R"({"a": 1, "box_style": "wider"})", "box_style") == "wider");
  CHECK(card_entry(R"({"a": {"box_style": "x"}, "b": "}\"box_style\": \"y\\", "box_style": "z"})",
                   "box_style") == "z");
  for (const char* card : {R"({"box_style": null})", R"({"a": [{"box_style": "x"}]})", R"({"a": "\)", ""})
    CHECK_FOR(card_entry(card, "box_style").empty(), card);
}

TEST(the_start_is_turned_by_all_of_a_large_roll) {
  const ShapeModel model(still_model({}));
  Random random(2);
  const Picture picture(random, {60, 60});
  Detection found{};
  found.box = {10, 20, 40, 20}, found.angle = 90;
  const Landmarks fitted = fit_detections(model, picture.view, {&found, 1}, nullptr, 1)[0];
  // The object is 20 wide and 40 high, and its top points left.
  for (int i = 0; i < model.points(); ++i) {
    const Point expected{9.5 + 40 * model.mean[2 * i + 1], 39.5 - 20 * model.mean[2 * i]};
    CHECK_FOR(length(fitted.points[i] - expected) < 1e-4, i);
  }
  CHECK(fitted.confidence > 0.999f);
}

TEST(a_detector_s_style_counts_only_if_the_landmarker_knows_it) {
  const ShapeModel face(still_model({text("card", R"({"box_style": "300w"})")})), other(still_model({}));
  const ShapeModel imported(still_model({text("card", R"({"box_style": "dlib", "imported_from": "dlib"})")}));
  const Container wider = Container::pack({text("box_style", "wider")}),
                  opencv = Container::pack({text("imported_from", "opencv")}),
                  unknown = Container::pack({text("box_style", "plates")});
  CHECK(choose_box_style(&wider, face, {})->scale.y == 1.31);
  CHECK(choose_box_style(&opencv, face, {})->scale.y == 1.21);
  CHECK(choose_box_style(&wider, imported, "opencv")->scale.y == 1.21);
  CHECK(!choose_box_style(&unknown, face, {}) && !choose_box_style(nullptr, face, {}));
  CHECK(!choose_box_style(&opencv, other, {}) && !choose_box_style(&wider, imported, {}));
  CHECK(throws<std::invalid_argument>("got 'plates'", [&] { choose_box_style(&wider, face, "plates"); }));
}

TEST(bundled_models_are_found_by_name) {
  CHECK(load_model<ShapeModel>(bundled_model("face_68")).points() == 68);
  CHECK(throws<ModelError>("no bundled model is named 'cat'", [] { bundled_model("cat"); }));
}

}  // namespace
}  // namespace mien::test
