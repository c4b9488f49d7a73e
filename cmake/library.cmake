set(layers core ops reference micro backend cpu opencl runtime graph recipes compound formats quantize)
list(TRANSFORM layers REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/*.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${layers})

add_library(trefoil STATIC ${sources})
add_library(trefoil::trefoil ALIAS trefoil)
set_target_properties(trefoil PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
target_compile_features(trefoil PUBLIC cxx_std_17)
target_include_directories(trefoil
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(trefoil
  PUBLIC Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE $<BUILD_INTERFACE:trefoil_flatbuffers> $<BUILD_INTERFACE:trefoil_opencl_headers>
          $<BUILD_INTERFACE:trefoil_protozero>)
# Tables and multipliers come from float expressions, and must not depend on whether a target fuses them.
target_compile_options(trefoil PRIVATE -ffp-contract=off -ffunction-sections -fdata-sections)

# For the command, tests and benchmarks, which also see the library's own headers.
add_library(trefoil_internal INTERFACE)
target_include_directories(trefoil_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(trefoil_internal INTERFACE trefoil)

include(${CMAKE_CURRENT_LIST_DIR}/micro_kernels.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/opencl.cmake)
