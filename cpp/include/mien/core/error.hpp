#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace mien {

/// A model is truncated, inconsistent or of the wrong kind. Bad arguments throw std::invalid_argument.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The fault lies with one image, and the same call could succeed with another.
class ImageError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
void check_model(bool holds, const Parts&... parts) {
  if (!holds) throw ModelError(message(parts...));
}

template <class... Parts>
void check_image_size(bool holds, const Parts&... parts) {
  if (!holds) throw ImageError(message(parts...));
}

template <class... Parts>
void check_argument(bool holds, const Parts&... parts) {
  if (!holds) throw std::invalid_argument(message(parts...));
}

}  // namespace mien
