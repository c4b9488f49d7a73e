include(FetchContent)
find_package(Threads REQUIRED)

# Makes a header-only dependency a target: from the system's package, or else, for toolchains that have no packages
# such as the NDK, from a pinned release.
function(trefoil_find_headers target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;REPOSITORY;TAG;FOLDER" "")
  # The NDK's compiler does not search the host's /usr/include, and must not.
  if(NOT ANDROID)
    find_path(${target}_INCLUDE_DIR ${arg_HEADER} PATH_SUFFIXES ${arg_FOLDER} CMAKE_FIND_ROOT_PATH_BOTH)
  endif()
  set(folder ${${target}_INCLUDE_DIR})
  if(NOT folder)
    FetchContent_Declare(${target} GIT_REPOSITORY ${arg_REPOSITORY} GIT_TAG ${arg_TAG} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${target})
    set(folder ${${target}_SOURCE_DIR}/${arg_FOLDER})
  endif()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  # Debian's cross compilers search /usr/include last. Naming it would put the host's C library ahead of theirs.
  if(NOT folder STREQUAL "/usr/include")
    target_include_directories(${target} INTERFACE ${folder})
  endif()
endfunction()

if(NOT TFLite IN_LIST left_out)
  trefoil_find_headers(trefoil_flatbuffers HEADER flatbuffers/flatbuffers.h
    REPOSITORY https://github.com/google/flatbuffers.git TAG v2.0.8 FOLDER include)
endif()
if(NOT OpenCL IN_LIST left_out)
  trefoil_find_headers(trefoil_opencl_headers HEADER CL/cl.h
    REPOSITORY https://github.com/KhronosGroup/OpenCL-Headers.git TAG v2023.02.06)
endif()
