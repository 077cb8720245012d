# A project outside mien, which builds the example of the manual.
cmake_minimum_required(VERSION 3.18...4.0)
project(consumer LANGUAGES CXX)

if(MIEN_SOURCE)
  add_subdirectory(${MIEN_SOURCE} mien)
else()
  find_package(mien 0.2 REQUIRED)
endif()

if(NOT EXISTS ${mien_MODEL_DIR}/face_68.mien)
  message(FATAL_ERROR "mien_MODEL_DIR is '${mien_MODEL_DIR}', which does not hold the bundled models")
endif()

file(READ ${MANUAL} manual)
if(NOT manual MATCHES "```cpp\n([^`]*)```")
  message(FATAL_ERROR "${MANUAL} has no C++ example")
endif()
file(GENERATE OUTPUT example.cpp CONTENT "${CMAKE_MATCH_1}")

add_executable(example ${PROJECT_BINARY_DIR}/example.cpp)
target_link_libraries(example PRIVATE mien::mien)
