# Kernels take structs by value and compare the numbers of enumerators, so OpenCL C and C++ must agree on both. OpenCL C
# cannot include a C++ header. A kernel therefore imports what it needs, and the build translates the one definition:
#
#   #pragma import Multiplier from "src/core/fixed_point.h"    typedef struct { int mantissa; int exponent; } Multiplier;
#   #pragma import BinaryPlan::Kind from "src/ops/plans.h"     enum { ADD, SUBTRACT, MULTIPLY, PRELU };
#
# All enumerators share one scope in C, so `with prefix BY_` may follow. This is no C++ parser: it relies on the layout
# that clang-format gives, and stops the build at any field that it does not understand.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH import_root)

function(translate_enum body prefix result)
  string(REGEX REPLACE "([a-z0-9])([A-Z])" "\\1_\\2" body "${body}")
  string(TOUPPER "${body}" body)
  string(REGEX MATCHALL "[A-Z][^, \n]*( = [0-9]+)?" enumerators "${body}")
  list(TRANSFORM enumerators PREPEND "${prefix}")
  list(JOIN enumerators ", " enumerators)
  set(${result} "enum { ${enumerators} };" PARENT_SCOPE)
endfunction()

# The members of the struct start at `indent`. Only its fields are kept, without their initial values.
function(translate_struct name body indent result)
  # Semicolons and square brackets mean something in CMake's lists, so the lines are taken one by one.
  set(fields "")
  while(body MATCHES "\n${indent}([^ \n][^\n]*)(.*)")
    set(member "${CMAKE_MATCH_1}")
    set(body "${CMAKE_MATCH_2}")
    if(member MATCHES "^(}|[^=]*\\()")
      continue()  # a function
    endif()
    string(REGEX REPLACE "^(std::int32_t|cl_int) " "int " member "${member}")
    string(REGEX REPLACE "^cl_(uint|float) " "\\1 " member "${member}")
    if(NOT member MATCHES "^((int|uint|float|[A-Z][A-Za-z]*) [a-z_0-9]+(\\[[0-9]+\\])?)( = [^,]*)?;$")
      message(FATAL_ERROR "${name} has a member that OpenCL C cannot share: ${member}")
    endif()
    string(APPEND fields " ${CMAKE_MATCH_1};")
  endwhile()
  set(${result} "typedef struct {${fields} } ${name};" PARENT_SCOPE)
endfunction()

# Replaces the imports in the variable `text_name`, and adds the files that they read to the list `files_name`.
function(expand_imports text_name files_name)
  set(text "${${text_name}}")
  set(files ${${files_name}})
  while(text MATCHES "#pragma import ([A-Za-z:]+) from \"([^\"]+)\"( with prefix ([A-Z_]+))?\n")
    set(directive "${CMAKE_MATCH_0}")
    string(REPLACE "::" ";" scopes ${CMAKE_MATCH_1})
    set(file ${import_root}/${CMAKE_MATCH_2})
    set(prefix "${CMAKE_MATCH_4}")
    list(APPEND files ${file})
    file(READ ${file} body)
    string(REGEX REPLACE " *//[^\n]*" "" body "${body}")

    # Narrows the text down to the body of each name in turn.
    foreach(name IN LISTS scopes)
      if(body MATCHES "enum class ${name} [^{;]*{([^}]*)}")
        set(body "${CMAKE_MATCH_1}")
        set(indent "")
      elseif(body MATCHES "\n( *)struct ${name} {(.*)")
        set(indent "${CMAKE_MATCH_1}  ")
        string(FIND "${CMAKE_MATCH_2}" "\n${CMAKE_MATCH_1}};" end)
        string(SUBSTRING "${CMAKE_MATCH_2}" 0 ${end} body)
      else()
        message(FATAL_ERROR "${file} does not define ${name}")
      endif()
    endforeach()

    list(GET scopes -1 name)
    if(indent STREQUAL "")
      translate_enum("${body}" "${prefix}" definition)
    else()
      translate_struct(${name} "${body}" "${indent}" definition)
    endif()
    string(REPLACE "${directive}" "${definition}\n" text "${text}")
  endwhile()
  set(${text_name} "${text}" PARENT_SCOPE)
  set(${files_name} ${files} PARENT_SCOPE)
endfunction()
