#include "codegen/project_files.h"

#include "core/error.h"

namespace trefoil::codegen {
namespace {

constexpr const char* kCMakeLists =
    R"(# Builds the models in this folder, as an ESP-IDF component, a Zephyr module or a plain library. trefoil compile
# writes this file only if there is none, so it is yours to edit.
if(ESP_PLATFORM)
  idf_component_register(SRC_DIRS . INCLUDE_DIRS .)
  target_compile_options(${COMPONENT_LIB} PRIVATE -O2)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
if(ZEPHYR_CURRENT_MODULE_DIR)
  zephyr_library()
  zephyr_library_sources(${sources})
  zephyr_library_compile_options(-O2)
  zephyr_include_directories(.)
  return()
endif()

# The library is trefoil::FOLDER, after this folder's name.
enable_language(CXX)
get_filename_component(folder ${CMAKE_CURRENT_LIST_DIR} NAME)
string(MAKE_C_IDENTIFIER ${folder} folder)
add_library(trefoil_compiled_${folder} STATIC ${sources})
add_library(trefoil::${folder} ALIAS trefoil_compiled_${folder})
target_include_directories(trefoil_compiled_${folder} PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_compile_features(trefoil_compiled_${folder} PRIVATE cxx_std_17)
target_compile_options(trefoil_compiled_${folder} PRIVATE -O2 -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
)";

constexpr const char* kPlatformIoFields = R"(
  "version": "1.0.0",
  "description": "A neural network compiled by Trefoil",
  "build": {
    "flags": ["-std=gnu++17", "-O2"],
    "unflags": ["-std=gnu++11", "-std=gnu++14", "-Os"]
  }
}
)";

constexpr const char* kArduinoFields = R"(
version=1.0.0
author=
maintainer=
sentence=A neural network compiled by Trefoil.
paragraph=
category=Data Processing
url=
architectures=*
)";

}  // namespace

std::vector<File> project_files(const Options& options) {
  return {{"CMakeLists.txt", kCMakeLists},
          {"zephyr/module.yml", "build:\n  cmake: .\n"},
          {"library.json", join({"{\n  \"name\": \"", options.name, "\",", kPlatformIoFields})},
          {"library.properties", join({"name=", options.name, kArduinoFields})}};
}

std::string with_compiler_check(std::string source, bool explains) {
  const auto error = [&](const char* reason) { return explains ? join({"#error \"", reason, "\"\n"}) : ""; };
  // The banner stays the first line.
  source.insert(source.find('\n') + 1,
                join({"#if __cplusplus < 201703L\n",
                      error("This model needs C++17: build it with -std=gnu++17, or with a newer compiler"),
                      "#elif !__has_include(<algorithm>) || !__has_include(<type_traits>)\n",
                      error("This model needs the headers of the C++ standard library, and this toolchain has none"),
                      "#else\n"}));
  return source + "#endif\n";
}

}  // namespace trefoil::codegen
