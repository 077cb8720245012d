set(suites core image scan soft group fit find training fuzz concurrency)
list(TRANSFORM suites APPEND _test.cpp OUTPUT_VARIABLE sources)
# One binary, which also shows that the headers link from several translation units.
add_executable(engine_tests main.cpp ${sources})
mien_own_target(engine_tests)
foreach(suite IN LISTS suites)
  add_test(NAME ${suite} COMMAND engine_tests ${suite}_test.cpp)
endforeach()
# The damaged files are a few kilobytes long, so a block of this size comes from an unchecked count.
set_tests_properties(fuzz PROPERTIES ENVIRONMENT ASAN_OPTIONS=max_allocation_size_mb=64)

add_executable(write_samples write_samples.cpp)
mien_own_target(write_samples)
add_test(NAME samples COMMAND write_samples)
set_tests_properties(samples PROPERTIES FIXTURES_SETUP samples)

if(MIEN_BENCHMARKS)
  add_test(NAME bench_integral COMMAND bench_integral image.pgm)
  add_test(NAME bench_scan COMMAND bench_scan detector.mien image.pgm)
  add_test(NAME bench_fit COMMAND bench_fit landmarker.mien image.pgm)
  add_test(NAME bench_find COMMAND bench_find detector.mien landmarker.mien image.pgm)
  set_tests_properties(bench_integral bench_scan bench_fit bench_find PROPERTIES FIXTURES_REQUIRED samples)
endif()

if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(here ${CMAKE_CURRENT_BINARY_DIR})
function(add_consumer_test name)
  add_test(NAME ${name} COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer ${here}/${name}
    --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM} --build-noclean
    --build-options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DMANUAL=${PROJECT_SOURCE_DIR}/docs/cpp.md ${ARGN}
    --test-command example ${here}/image.pgm)
  set_tests_properties(${name} PROPERTIES
    FIXTURES_REQUIRED "samples;installed" PASS_REGULAR_EXPRESSION "[0-9]+ face\\(s\\) with 68 points")
endfunction()

add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${here}/installed)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
add_consumer_test(find_package -DCMAKE_PREFIX_PATH=${here}/installed)
add_consumer_test(add_subdirectory -DMIEN_SOURCE=${PROJECT_SOURCE_DIR})
