// The statements that run one layer.
#pragma once

#include <functional>
#include <set>

#include "codegen/constants.h"
#include "codegen/layers.h"

namespace trefoil::codegen {

/// What the layers written so far have needed.
struct Needs {
  Constants constants;
  std::set<std::string> headers;  ///< as src/ names them
};

/// Where a layer finds what is not constant. All are expressions.
struct Surroundings {
  /// A pointer of this element type to a value in the arena, or with kNoValue to the scratch.
  std::function<std::string(ValueId id, const std::string& type)> pointer;
  /// Given the name of a plan with a window, the plan to run.
  std::function<std::string(const std::string& plan)> windowed;
};

struct LayerText {
  std::string definitions;
  std::string statements;  ///< a hook's return its result, and others nothing
  std::string kernel;      ///< for people
};

/// `plans` are the layer's own, or those for one row.
Result<LayerText> write_calls(const Program& program, std::size_t index, const std::vector<Plan>& plans,
                              const Target& target, const Surroundings& surroundings, Needs& needs);

/// The array that holds a state between runs.
std::string state_name(std::size_t index);

}  // namespace trefoil::codegen
