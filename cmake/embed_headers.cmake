# cmake -DHEADERS=list -DROOT=folder -DOUTPUT=file.cpp -P embed_headers.cmake
# Defines what src/codegen/runtime_files.h declares.
cmake_minimum_required(VERSION 3.22)

set(code "#include \"codegen/runtime_files.h\"\n\nnamespace trefoil::codegen {\n\nconstexpr EmbeddedHeader kHeaders[] = {\n")
foreach(header IN LISTS HEADERS)
  file(READ ${header} text)
  file(RELATIVE_PATH name ${ROOT} ${header})
  string(REGEX MATCH "/(.*)" name ${name})
  string(APPEND code "{\"${CMAKE_MATCH_1}\", R\"header(${text})header\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${code}};\nconst Span<const EmbeddedHeader> kEmbeddedHeaders = kHeaders;\n\n}\n")
