// Release 0.2.0 kept two texts in the card that are now arrays. This is the only place that reads a card.
#pragma once

#include "mien/core/container.hpp"

namespace mien {

/// The string that a card has under `key` at its top level, or nothing. Cards are JSON as Python writes it.
inline std::string_view card_entry(std::string_view card, std::string_view key) {
  const std::string opening = '"' + std::string(key) + "\": \"";
  int depth = 0;
  for (size_t at = 0; at < card.size(); ++at) {
    if (depth == 1 && card.compare(at, opening.size(), opening) == 0) {
      const std::string_view rest = card.substr(at + opening.size());
      return rest.substr(0, rest.find('"'));
    }
    depth += (card[at] == '{') - (card[at] == '}');
    if (card[at] != '"') continue;
    // Braces and escaped quotes inside a string do not count.
    for (++at; at < card.size() && card[at] != '"'; ++at) at += card[at] == '\\';
  }
  return {};
}

/// An optional text array. A file that lacks it may have it in its card.
inline std::string_view optional_text(const Container& model, std::string_view name) {
  if (model.has(name)) return model.text(name);
  return model.has("card") ? card_entry(model.text("card"), name) : std::string_view();
}

}  // namespace mien
