# Most of a small file's compile time goes on the standard library's headers, so the files of a folder are compiled as
# one unit. Their private names must therefore differ. CMake's UNITY_BUILD would skip every file that has options.
#
#   trefoil_add_unit(TARGET NAME ROOT folder FILES pattern... [EXCEPT regex] [OPTIONS option...])
#
# The patterns are relative to ROOT, which must be on the target's include path.
function(trefoil_add_unit target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "ROOT;EXCEPT" "FILES;OPTIONS")
  list(TRANSFORM arg_FILES PREPEND ${arg_ROOT}/)
  file(GLOB files RELATIVE ${arg_ROOT} CONFIGURE_DEPENDS ${arg_FILES})
  if(arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  list(TRANSFORM files REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
  list(JOIN files "" text)
  set(unit ${PROJECT_BINARY_DIR}/units/${name}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE ${unit})
  # GCC takes an included file for a header, where members of a private type would be a mistake.
  list(APPEND arg_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS "${arg_OPTIONS}")
endfunction()
