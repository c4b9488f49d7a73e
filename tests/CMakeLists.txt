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
target_link_libraries(trefoil_test_support PUBLIC trefoil_internal trefoil_flatbuffers GTest::gmock_main)
target_compile_definitions(trefoil_test_support PUBLIC TREFOIL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(trefoil_test_support PUBLIC -O1)

foreach(suite api kernels)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  if(sources)
    add_executable(${suite}_test ${sources})
    target_link_libraries(${suite}_test PRIVATE trefoil_test_support)
    add_test(NAME ${suite} COMMAND ${suite}_test --gtest_brief=1)
  endif()
endforeach()
