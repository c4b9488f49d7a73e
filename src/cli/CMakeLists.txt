trefoil_find_headers(trefoil_cli11 HEADER CLI/CLI.hpp
  REPOSITORY https://github.com/CLIUtils/CLI11.git TAG v2.1.2 FOLDER include)
trefoil_find_headers(trefoil_json HEADER nlohmann/json.hpp
  REPOSITORY https://github.com/nlohmann/json.git TAG v3.11.2 FOLDER include)
# Distributions keep stb in a folder that its own repository does not have.
list(APPEND CMAKE_INCLUDE_PATH /usr/include/stb)
trefoil_find_headers(trefoil_stb HEADER stb_image_resize.h
  REPOSITORY https://github.com/nothings/stb.git TAG 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(trefoil_cli ${sources})
set_target_properties(trefoil_cli PROPERTIES OUTPUT_NAME trefoil RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(trefoil_cli PRIVATE trefoil_codegen trefoil_cli11 trefoil_json trefoil_stb)
target_compile_definitions(trefoil_cli PRIVATE TREFOIL_VERSION="${PROJECT_VERSION}")
# These files are mostly other people's templates and run for microseconds, so optimising them only slows the build.
set_source_files_properties(main.cpp bench.cpp json.cpp terminal.cpp PROPERTIES COMPILE_OPTIONS -O0)

install(TARGETS trefoil_cli)
