# cmake -DFOLDER=cl_kernels -DOUTPUT=file.cpp -P embed_opencl.cmake
# Defines what opencl/programs.h declares. A driver has no files to include, so a program is a list of files, each
# after those that it includes. Programs share the text of the common ones, which leaves out comments and most spaces.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/opencl_imports.cmake)

# Appends a file to the list `parts`, after what it includes.
function(add_part file)
  file(STRINGS ${FOLDER}/${file} directives REGEX "^#include")
  list(TRANSFORM directives REPLACE "#include \"([^\"]+)\".*" "\\1")
  foreach(included IN LISTS directives)
    add_part(${included})
  endforeach()
  string(MAKE_C_IDENTIFIER ${file} name)
  set(parts ${parts} ${name} PARENT_SCOPE)
endfunction()

set(code "// Generated from cl_kernels/.\n#include \"opencl/programs.h\"\n\nnamespace trefoil::opencl::sources {\n")
file(GLOB_RECURSE files RELATIVE ${FOLDER} ${FOLDER}/*.cl)
foreach(file IN LISTS files)
  file(READ ${FOLDER}/${file} text)
  expand_imports(text imported_files)
  string(REGEX REPLACE "(#include| *//)[^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n[ \n]+" "\n" text "${text}")
  string(REGEX REPLACE ", " "," text "${text}")
  string(REGEX REPLACE " (=|==|!=|<|<=|>|>=|\\+|\\+=|\\*|/|%|\\?|:|&&|\\|\\|) ([A-Za-z0-9(])" "\\1\\2" text "${text}")
  string(MAKE_C_IDENTIFIER ${file} name)
  string(APPEND code "\nconstexpr char ${name}[] = R\"opencl(${text})opencl\";\n")
endforeach()

list(FILTER files EXCLUDE REGEX /)
foreach(program IN LISTS files)
  set(parts "")
  add_part(${program})
  list(REMOVE_DUPLICATES parts)
  list(JOIN parts ", " parts)
  cmake_path(GET program STEM name)
  string(APPEND code "\nconstexpr const char* ${name}_parts[] = {${parts}};\n"
    "const Source ${name}{\"${program}\", ${name}_parts};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}\n}  // namespace trefoil::opencl::sources\n")

list(REMOVE_DUPLICATES imported_files)
string(REPLACE " " "\\ " rule "${OUTPUT}:;${imported_files}")
list(JOIN rule " " rule)
file(WRITE ${OUTPUT}.d "${rule}\n")
