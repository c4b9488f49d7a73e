trefoil_find_headers(trefoil_cli11 HEADER CLI/CLI.hpp
  REPOSITORY https://github.com/CLIUtils/CLI11.git TAG v2.1.2 FOLDER include)
trefoil_find_headers(trefoil_json HEADER nlohmann/json.hpp
  REPOSITORY https://github.com/nlohmann/json.git TAG v3.11.2 FOLDER include)
# Distributions keep stb in a folder that its own repository does not have.
list(APPEND CMAKE_INCLUDE_PATH /usr/include/stb)
trefoil_find_headers(trefoil_stb HEADER stb_image_resize.h
  REPOSITORY https://github.com/nothings/stb.git TAG 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)

# The page of `bench --html` is put together while configuring, so that clang-tidy finds it without a build.
foreach(part page.css charts.js report.js)
  string(MAKE_C_IDENTIFIER ${part} variable)
  file(READ bench/page/${part} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bench/page/${part})
endforeach()
configure_file(bench/page/page_template.h.in page_template.h @ONLY)

add_executable(trefoil_cli stb.cpp)
set_target_properties(trefoil_cli PROPERTIES OUTPUT_NAME trefoil RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(trefoil_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(trefoil_cli PRIVATE trefoil_codegen trefoil_cli11 trefoil_json trefoil_stb)
target_compile_definitions(trefoil_cli PRIVATE TREFOIL_VERSION="${PROJECT_VERSION}")
# A picture must become the same input on every processor, whether or not it can fuse a multiply and an add.
target_compile_options(trefoil_cli PRIVATE -fno-fast-math -ffp-contract=off)
# Arguments and reports are mostly other people's templates and take microseconds: optimising them only slows the build.
trefoil_add_objects(trefoil_cli cli_text FILES main.cpp usage.cpp json.cpp terminal.cpp bench.cpp bench/*.cpp
  EXCEPT instruction_loops.cpp OPTIONS -O0)
trefoil_add_objects(trefoil_cli cli FILES *.cpp EXCEPT "^(main|usage|json|terminal|bench|stb).cpp")
# On 32-bit Arm, NEON is an extension, and so only the loops that need it are compiled for it.
target_sources(trefoil_cli PRIVATE bench/instruction_loops.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm" AND NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "arm64")
  set_source_files_properties(bench/instruction_loops.cpp PROPERTIES COMPILE_OPTIONS -mfpu=neon-vfpv4)
endif()

if(TREFOIL_INSTALL)
  install(TARGETS trefoil_cli)
endif()
