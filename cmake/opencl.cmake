# Each file directly in cl_kernels/ is a program, and is built into the library as a string.
file(GLOB_RECURSE cl_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cl_kernels/*.cl)
set(embedded ${PROJECT_BINARY_DIR}/opencl_sources.cpp)
set(embed_script ${CMAKE_CURRENT_LIST_DIR}/embed_opencl.cmake)

add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/cl_kernels -DOUTPUT=${embedded} -P ${embed_script}
  DEPFILE ${embedded}.d
  DEPENDS ${cl_sources} ${embed_script}
  COMMENT "Embedding the OpenCL kernels"
  VERBATIM)
target_sources(trefoil_opencl_objects PRIVATE ${embedded})

file(GLOB declarations RELATIVE ${PROJECT_SOURCE_DIR}/cl_kernels ${PROJECT_SOURCE_DIR}/cl_kernels/*.cl)
list(TRANSFORM declarations REPLACE "\\.cl$" "")
list(JOIN declarations ", " declarations)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/opencl/programs.h @ONLY CONTENT [[
// Generated from the names of the files in cl_kernels/.
#pragma once

#include "opencl/sources.h"

namespace trefoil::opencl::sources {
extern const Source @declarations@;
}
]])
target_include_directories(trefoil_opencl_objects PRIVATE ${PROJECT_BINARY_DIR}/generated)
