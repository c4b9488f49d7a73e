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
  bool is_frugal = false;  ///< there is scratch only for the layers that cannot go without
};

struct LayerText {
  std::string definitions;
  std::string statements;  ///< they return a result if the layer is a hook or checks indices
  std::string kernel;      ///< for people
};

/// `plans` are the layer's own, or those for one row.
Result<LayerText> write_calls(const LayerList& list, std::size_t index, const std::vector<Plan>& plans,
                              const Target& target, const Surroundings& surroundings, Needs& needs);

/// Such a layer may end the run. It then leaves a `trefoil_index_error` at the start of the arena.
bool checks_indices(const Layer& layer);
bool checks_indices(const LayerList& list);
/// The size of that record, on a core of 32 or 64 bits.
inline constexpr std::size_t kIndexErrorBytes = 16;

/// The array that holds a state between runs.
std::string state_name(std::size_t index);

}  // namespace trefoil::codegen
