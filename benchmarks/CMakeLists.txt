# The standard layers and their random input are the command's, which need not be built.
set(from_command elements.cpp random_data.cpp standard_layers.cpp)
list(TRANSFORM from_command PREPEND ${PROJECT_SOURCE_DIR}/src/cli/)
add_library(trefoil_benchmark_workloads STATIC ${from_command})
target_link_libraries(trefoil_benchmark_workloads PUBLIC trefoil_internal)

# Trefoil's side of `compare`.
foreach(program camera_worker compile_layers compile_models layer_regions model_worker)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE trefoil_benchmark_workloads)
endforeach()

add_executable(resizing_benchmark resizing.cpp)
target_link_libraries(resizing_benchmark PRIVATE trefoil_internal)

add_executable(both_processors both_processors.cpp)
target_link_libraries(both_processors PRIVATE trefoil_benchmark_workloads trefoil_opencl_headers)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE trefoil_internal)

add_executable(check_array bundle/check_array.cpp)
target_link_libraries(check_array PRIVATE trefoil_benchmark_workloads)

# Cross toolchains come without Google Benchmark.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(benchmark REQUIRED)

add_library(trefoil_benchmark_support STATIC support.cpp time_kernel.cpp)
target_link_libraries(trefoil_benchmark_support PUBLIC trefoil_benchmark_workloads benchmark::benchmark)
target_compile_definitions(trefoil_benchmark_support PUBLIC TREFOIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(gemm_benchmark gemm.cpp)
target_link_libraries(gemm_benchmark PRIVATE trefoil_benchmark_support)

enable_testing()
foreach(subject layers kernels models loading)
  add_executable(${subject}_benchmark ${subject}.cpp)
  target_link_libraries(${subject}_benchmark PRIVATE trefoil_benchmark_support)
  # One iteration of each case on the CPU shows that the program still works. The times are not checked.
  add_test(NAME ${subject}_benchmark COMMAND ${subject}_benchmark --benchmark_filter=/cpu --benchmark_min_time=0)
  set_tests_properties(${subject}_benchmark PROPERTIES
    PASS_REGULAR_EXPRESSION "/cpu" FAIL_REGULAR_EXPRESSION "ERROR OCCURRED")
endforeach()
