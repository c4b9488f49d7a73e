#include "cli/input_names.h"

#include <trefoil/network.h>

#include <algorithm>
#include <filesystem>

#include "cli/input_shapes.h"
#include "cli/terminal.h"
#include "core/port_names.h"

namespace trefoil::cli {
namespace {

Status wrong_count(const char* flag, const Model& model, std::size_t count) {
  return {StatusCode::InvalidArgument, join({"one ", flag, " is needed for each of the model's inputs: got ", count,
                                             " for ", model.inputs().size(), list_inputs(model)})};
}

/// Paths can hold '=' too, so a word that names a file is taken whole.
std::string name_in(const std::string& word) {
  std::error_code absent;
  const std::size_t sign = word.find('=');
  return sign == std::string::npos || std::filesystem::exists(word, absent) ? "" : word.substr(0, sign);
}

}  // namespace

Result<std::vector<std::optional<std::size_t>>> match_inputs(const char* flag, const Model& model,
                                                             const std::vector<std::string>& names) {
  std::vector<std::optional<std::size_t>> matches(model.inputs().size());
  std::vector<std::size_t> unnamed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) {
      unnamed.push_back(i);
      continue;
    }
    const std::optional<std::size_t> input = find_by_name(names[i], model.inputs());
    if (!input) return invalid(flag, "no input is named '", printable(names[i]), "'; there are", list_inputs(model));
    if (matches[*input]) return invalid(flag, "input '", printable(names[i]), "' is named twice");
    matches[*input] = i;
  }
  if (unnamed.empty()) return matches;
  if (names.size() != matches.size()) return wrong_count(flag, model, names.size());
  auto next = unnamed.begin();
  for (std::optional<std::size_t>& match : matches) {
    if (!match) match = *next++;
  }
  return matches;
}

Result<std::vector<std::string>> paths_by_input(const char* flag, const Model& model,
                                                const std::vector<std::string>& words) {
  for (const Model::Port& port : model.inputs()) {
    // Only the importer can name the type.
    if (port.info.data_type() == DataType::Unknown) TREFOIL_TRY(Network::validate(model));
  }
  std::vector<std::string> names(words.size());
  std::transform(words.begin(), words.end(), names.begin(), name_in);
  TREFOIL_LET(matches, match_inputs(flag, model, names));
  std::vector<std::string> paths;
  for (const std::optional<std::size_t>& match : matches) {
    if (!match) return wrong_count(flag, model, words.size());
    paths.push_back(words[*match].substr(names[*match].empty() ? 0 : names[*match].size() + 1));
  }
  return paths;
}

}  // namespace trefoil::cli
