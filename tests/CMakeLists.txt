# Debian ships GoogleTest's source, which serves the cross builds too.
if(CMAKE_CROSSCOMPILING)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

# One program per folder, from the folder's files and everything in support/.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(trefoil_test_support OBJECT ${support})
target_include_directories(trefoil_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(trefoil_test_support PUBLIC trefoil_internal trefoil_flatbuffers trefoil_opencl_headers GTest::gmock_main)
target_compile_definitions(trefoil_test_support PUBLIC TREFOIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(suite api kernels driver)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "(stub_driver|pixel_shim).cpp$")
  add_executable(${suite}_test ${sources})
  target_link_libraries(${suite}_test PRIVATE trefoil_test_support)
  add_test(NAME ${suite} COMMAND ${suite}_test --gtest_brief=1)
endforeach()
# The others take far longer to optimise than to run.
target_compile_options(trefoil_test_support PUBLIC -O0)
file(GLOB busy CONFIGURE_DEPENDS kernels/*.cpp)
list(FILTER busy EXCLUDE REGEX "_test.cpp$")
set_source_files_properties(${busy} PROPERTIES COMPILE_OPTIONS -O1)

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
