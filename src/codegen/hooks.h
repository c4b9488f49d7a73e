// Custom operators become functions that the firmware defines.
#pragma once

#include <trefoil/network.h>

#include <deque>

#include "graph/graph.h"

namespace trefoil::codegen {

/// One node's share. It is the `parameters` of the node's Lambda.
struct Hook {
  std::string function;
  std::vector<std::byte> options;
};

/// Makes `options` accept every custom operator of the model. `hooks` must outlive the graph.
Status accept_custom_operators(const Model& model, const std::string& prefix, std::deque<Hook>& hooks,
                               NetworkOptions& options);

/// Refuses the Lambdas that an importer made, whose code is in the library and not in the firmware.
Status check_lambdas_are_hooks(const graph::Graph& graph, const std::deque<Hook>& hooks);

}  // namespace trefoil::codegen
