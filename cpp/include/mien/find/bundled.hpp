// Where the bundled models are. CMake defines MIEN_MODEL_DIR for every target that links mien::mien.
#pragma once

#include <filesystem>

#include "mien/core/error.hpp"

namespace mien {

#ifdef MIEN_MODEL_DIR
/// The path of a bundled model, such as "face" or "face_68", on the machine that built the program.
inline std::filesystem::path bundled_model(const std::string& name) {
  const std::filesystem::path path = std::filesystem::path(MIEN_MODEL_DIR) / (name + ".mien");
  std::error_code error;
  check_model(std::filesystem::exists(path, error), "no bundled model is named '", name, "' in ",
              MIEN_MODEL_DIR);
  return path;
}
#endif

}  // namespace mien
