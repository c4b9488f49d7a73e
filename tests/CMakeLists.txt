# Debian ships GoogleTest's source, which serves the cross builds too.
if(CMAKE_CROSSCOMPILING)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

# One program per folder, from the folder's files and everything in support/.
add_library(trefoil_test_support OBJECT)
trefoil_add_unit(trefoil_test_support test_support ROOT ${CMAKE_CURRENT_SOURCE_DIR} FILES support/*.cpp)
target_include_directories(trefoil_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(trefoil_test_support PUBLIC trefoil_internal trefoil_flatbuffers trefoil_opencl_headers GTest::gmock_main)
target_compile_definitions(trefoil_test_support PUBLIC TREFOIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(suite api kernels driver)
  add_executable(${suite}_test)
  trefoil_add_unit(${suite}_test ${suite}_test ROOT ${CMAKE_CURRENT_SOURCE_DIR} FILES ${suite}/*_test.cpp)
  target_link_libraries(${suite}_test PRIVATE trefoil_test_support)
  # In parts, so that no core waits for the longest suite.
  foreach(part RANGE 2)
    add_test(NAME ${suite}_${part} COMMAND ${suite}_test --gtest_brief=1)
    set_tests_properties(${suite}_${part} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${part}")
  endforeach()
endforeach()
trefoil_find_headers(trefoil_protozero HEADER protozero/pbf_writer.hpp
  REPOSITORY https://github.com/mapbox/protozero.git TAG v1.7.1 FOLDER include)
target_link_libraries(api_test PRIVATE trefoil_protozero)
# All but the kernels' cases take far longer to optimise than to run.
target_compile_options(trefoil_test_support PUBLIC -O0)
trefoil_add_unit(api_test api_helpers ROOT ${CMAKE_CURRENT_SOURCE_DIR} FILES api/*.cpp EXCEPT _test.cpp)
trefoil_add_unit(kernels_test kernel_cases ROOT ${CMAKE_CURRENT_SOURCE_DIR} FILES kernels/*.cpp EXCEPT _test.cpp OPTIONS -O1)

add_library(stub_driver SHARED driver/stub_driver.cpp)
set_target_properties(stub_driver PROPERTIES OUTPUT_NAME OpenCL SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stub)
target_include_directories(stub_driver PUBLIC . ../include ../src)
target_link_libraries(stub_driver PUBLIC trefoil_opencl_headers)
add_library(pixel_shim MODULE driver/pixel_shim.cpp)
target_link_libraries(pixel_shim PRIVATE stub_driver)
target_link_libraries(driver_test PRIVATE stub_driver)
# A sanitizer calls dlopen from its own library, which heeds RPATH but not RUNPATH, and would find the system's driver.
target_link_options(driver_test PRIVATE LINKER:--disable-new-dtags)
target_compile_definitions(driver_test PRIVATE TREFOIL_PIXEL_SHIM="$<TARGET_FILE:pixel_shim>")
add_dependencies(driver_test pixel_shim)

if(TREFOIL_BUILD_FUZZER)
  add_executable(fuzzer fuzz/fuzzer.cpp fuzz/mutations.cpp)
  target_link_libraries(fuzzer PRIVATE trefoil_internal stub_driver)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer LINKER:--disable-new-dtags)
  target_compile_definitions(fuzzer PRIVATE TREFOIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tracing the inner loops would slow every run, and tell the fuzzer nothing about the files.
  set_property(SOURCE fuzz/mutations.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
  file(GLOB inner_loops ../src/cpu/x86/*.cpp ../neon/*.cpp)
  set_property(SOURCE ${inner_loops} TARGET_DIRECTORY trefoil APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()
