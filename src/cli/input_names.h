// Options such as --input and --shape are for the model's inputs: by name, as in NAME=VALUE, or else in order.
#pragma once

#include <trefoil/model.h>

#include <optional>
#include <string>
#include <vector>

namespace trefoil::cli {

/// For each of the model's inputs, which of the options is for it. `names` has a name for each option, from the graph
/// or the signature. Options with an empty name go to the remaining inputs in order, and must cover them all.
Result<std::vector<std::optional<std::size_t>>> match_inputs(const char* flag, const Model& model,
                                                             const std::vector<std::string>& names);

/// One path for each of the model's inputs, from words that are PATH or NAME=PATH. Fails if an input has a type
/// that Trefoil lacks, since no file could then be right.
Result<std::vector<std::string>> paths_by_input(const char* flag, const Model& model,
                                                const std::vector<std::string>& words);

}  // namespace trefoil::cli
