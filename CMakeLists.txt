cmake_minimum_required(VERSION 3.18...4.0)
project(mien VERSION 0.3.0 LANGUAGES CXX)

# cl has no vector extensions, and GCC for Windows does not align the stack for AVX.
if(WIN32 AND (NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19))
  message(FATAL_ERROR
    "On Windows mien needs clang-cl 19 or later, not ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Install Visual Studio's C++ Clang tools, and give CMake -T ClangCL, or give pip -C cmake.args=-TClangCL.")
endif()

option(MIEN_TESTS "Build the engine's tests" OFF)
option(MIEN_BENCHMARKS "Build the benchmark binaries" OFF)
option(MIEN_PYTHON "Build the Python extension, as pip always does" OFF)
option(MIEN_STRICT "Treat warnings as errors in this project's own targets" OFF)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)

add_library(mien INTERFACE)
add_library(mien::mien ALIAS mien)
target_include_directories(mien INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# mien::bundled_model finds the models through the definition. A project that ships them can copy mien_MODEL_DIR.
set(mien_MODEL_DIR ${PROJECT_SOURCE_DIR}/python/mien/models CACHE INTERNAL "The folder of the bundled models")
set(model_folder ${CMAKE_INSTALL_DATADIR}/mien/models)
target_compile_definitions(mien INTERFACE
  $<BUILD_INTERFACE:MIEN_MODEL_DIR="${mien_MODEL_DIR}">
  $<INSTALL_INTERFACE:MIEN_MODEL_DIR="$<INSTALL_PREFIX>/${model_folder}">)
target_compile_features(mien INTERFACE cxx_std_17)
target_link_libraries(mien INTERFACE Threads::Threads)
if(MSVC)
  # By default clang-cl parses templates late, when their lambdas no longer get the kernel's instruction set.
  target_compile_options(mien INTERFACE $<$<COMPILE_LANGUAGE:CXX>:/Zc:twoPhase>)
  set(gnu_flag /clang:)
else()
  set(gnu_flag "")
endif()
# A fused multiply-add rounds differently, so results would depend on the instruction set.
target_compile_options(mien INTERFACE $<$<COMPILE_LANGUAGE:CXX>:${gnu_flag}-ffp-contract=off>)

function(mien_own_target name)
  target_link_libraries(${name} PRIVATE mien::mien)
  if(MSVC)
    # To clang-cl, -Wall means every warning that there is.
    target_compile_options(${name} PRIVATE /W4)
    target_compile_definitions(${name} PRIVATE _CRT_SECURE_NO_WARNINGS)
  else()
    target_compile_options(${name} PRIVATE -Wall -Wextra)
  endif()
  target_compile_options(${name} PRIVATE $<$<BOOL:${MIEN_STRICT}>:-Werror>)
endfunction()

if(MIEN_PYTHON OR SKBUILD)
  # Left to itself pybind11 also seeks a library for embedding, and can settle on that of another Python.
  find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_engine NO_EXTRAS ${bindings})
  mien_own_target(_engine)
  install(TARGETS _engine DESTINATION mien COMPONENT python)
endif()

if(MIEN_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()

if(MIEN_BENCHMARKS)
  add_subdirectory(bench)
endif()

include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_DATADIR}/cmake/mien)
file(WRITE ${PROJECT_BINARY_DIR}/mienConfig.cmake [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/mienTargets.cmake)
get_filename_component(mien_MODEL_DIR ${CMAKE_CURRENT_LIST_DIR}/../../mien/models ABSOLUTE)
]])
write_basic_package_version_file(mienConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY cpp/include/mien TYPE INCLUDE)
install(DIRECTORY python/mien/models/ DESTINATION ${model_folder}
  FILES_MATCHING PATTERN *.mien PATTERN __pycache__ EXCLUDE)
# The models have terms of their own, which go wherever they go.
install(FILES docs/models.md DESTINATION ${model_folder})
install(TARGETS mien EXPORT mienTargets)
install(EXPORT mienTargets NAMESPACE mien:: DESTINATION ${config_folder})
install(FILES ${PROJECT_BINARY_DIR}/mienConfig.cmake ${PROJECT_BINARY_DIR}/mienConfigVersion.cmake
  DESTINATION ${config_folder})
