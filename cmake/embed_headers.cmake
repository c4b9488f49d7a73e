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
string(SHA256 digest "${code}")
string(SUBSTRING ${digest} 0 8 digest)
file(WRITE ${OUTPUT} "${code}};
const Span<const EmbeddedHeader> kEmbeddedHeaders = kHeaders;
const char* const kFirmwareNamespace = \"trefoil_firmware_${digest}\";
const char* const kRuntimeFolder = \"trefoil_runtime_${digest}/\";

}
")
