#include "codegen/runtime_files.h"

#include <algorithm>
#include <sstream>

#include "core/error.h"

namespace trefoil::codegen {
namespace {

constexpr std::string_view kPublicFolder = "trefoil/";

const EmbeddedHeader* find_header(const std::string& name) {
  const auto* found = std::find_if(kEmbeddedHeaders.begin(), kEmbeddedHeaders.end(),
                                   [&](const EmbeddedHeader& header) { return name == header.name; });
  return found != kEmbeddedHeaders.end() ? found : nullptr;
}

std::string flat_name(std::string name) {
  if (name.rfind(kPublicFolder, 0) == 0) name.erase(0, kPublicFolder.size());
  std::replace(name.begin(), name.end(), '/', '_');
  return name;
}

/// Adds what the header includes to `pending`.
std::string adapt(const EmbeddedHeader& header, std::vector<std::string>& pending) {
  constexpr std::string_view kInclude = "#include ";
  constexpr std::string_view kNamespace = "namespace trefoil";
  std::istringstream lines(header.text);
  std::string text;
  for (std::string line; std::getline(lines, line); text += line + "\n") {
    if (line == "#pragma once") line += "\n#ifndef TREFOIL_FREESTANDING\n#define TREFOIL_FREESTANDING\n#endif";
    if (const std::size_t at = line.find(kNamespace); at != std::string::npos) {
      line.replace(at, kNamespace.size(), join({"namespace ", kFirmwareNamespace}));
    }
    if (line.rfind(kInclude, 0) != 0) continue;
    const std::string name = line.substr(kInclude.size() + 1, line.size() - kInclude.size() - 2);
    if (find_header(name) == nullptr) continue;
    pending.push_back(name);
    line = join({kInclude, "\"", flat_name(name), "\""});
  }
  return text;
}

}  // namespace

std::string runtime_path(const std::string& name) { return join({kRuntimeFolder, flat_name(name)}); }

std::vector<File> runtime_files(const std::set<std::string>& names) {
  std::vector<std::string> pending(names.begin(), names.end());
  std::set<std::string> done;
  std::vector<File> files;
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (done.insert(name).second) files.push_back({runtime_path(name), adapt(*find_header(name), pending)});
  }
  return files;
}

}  // namespace trefoil::codegen
