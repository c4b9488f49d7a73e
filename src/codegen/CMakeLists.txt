# The compiler for microcontrollers. It is part of the command, not of the library.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB headers CONFIGURE_DEPENDS
  ${root}/include/trefoil/*.h ${root}/src/core/*.h ${root}/src/ops/*.h ${root}/src/reference/*.h
  ${root}/src/micro/kernels/*.h)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" -DROOT=${root} -DOUTPUT=${embedded} -P ${root}/cmake/embed_headers.cmake
  DEPENDS ${headers} ${root}/cmake/embed_headers.cmake
  COMMENT "Embedding the firmware headers"
  VERBATIM)

add_library(trefoil_codegen STATIC ${embedded})
target_link_libraries(trefoil_codegen PUBLIC trefoil_internal)
# It is mostly string handling, which is slow to optimise and quick enough without. The searches for a plan are not.
target_compile_options(trefoil_codegen PRIVATE -O0)
set(searches layers placement segments streaming)
list(JOIN searches | is_search)
list(TRANSFORM searches APPEND .cpp)
trefoil_add_objects(trefoil_codegen codegen_searches FILES ${searches} OPTIONS -O2)
trefoil_add_objects(trefoil_codegen codegen FILES *.cpp EXCEPT "^(${is_search}).cpp")
