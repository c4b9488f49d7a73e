# Most of a small file's compile time goes on the standard library's headers, so the files of a folder are compiled
# together, and their private names must differ. With -DCMAKE_UNITY_BUILD=OFF, each is compiled by itself.
#
#   trefoil_add_object_library(LIBRARY GROUP [ROOT folder] FILES pattern... [EXCEPT regex])
#
# The patterns are relative to ROOT, or else to the current folder. GROUP names the object file.
function(trefoil_add_object_library library group)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "ROOT;EXCEPT" "FILES")
  if(NOT arg_ROOT)
    set(arg_ROOT ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
  list(TRANSFORM arg_FILES PREPEND ${arg_ROOT}/)
  file(GLOB files RELATIVE ${arg_ROOT} CONFIGURE_DEPENDS ${arg_FILES})
  if(arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  list(TRANSFORM files PREPEND ${arg_ROOT}/)

  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set(CMAKE_UNITY_BUILD ON)
  endif()
  add_library(${library} OBJECT EXCLUDE_FROM_ALL ${files})
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
  set_target_properties(${library} PROPERTIES UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # GCC takes an included file for a header, where members of a private type would be a mistake.
  target_compile_options(${library} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Adds files to TARGET, compiled with its settings and then with OPTIONS. They need a library of their own because a
# unity build leaves out any file that has options.
#
#   trefoil_add_objects(TARGET GROUP [ROOT folder] FILES pattern... [EXCEPT regex] [OPTIONS option...])
function(trefoil_add_objects target group)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "OPTIONS")
  set(library trefoil_${group}_objects)
  trefoil_add_object_library(${library} ${group} ${arg_UNPARSED_ARGUMENTS})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${library}>)

  target_compile_options(${library} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_OPTIONS> ${arg_OPTIONS})
  target_compile_definitions(${library} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
  target_include_directories(${library} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  # This tells which of those folders are other people's, whose warnings are not shown.
  target_link_libraries(${library} PRIVATE $<TARGET_GENEX_EVAL:${target},$<TARGET_PROPERTY:${target},LINK_LIBRARIES>>)
  foreach(property POSITION_INDEPENDENT_CODE CXX_VISIBILITY_PRESET VISIBILITY_INLINES_HIDDEN)
    get_property(value TARGET ${target} PROPERTY ${property})
    set_property(TARGET ${library} PROPERTY ${property} ${value})
  endforeach()
endfunction()
