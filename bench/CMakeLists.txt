foreach(name integral scan fit find)
  add_executable(bench_${name} ${name}.cpp)
  mien_own_target(bench_${name})
endforeach()
