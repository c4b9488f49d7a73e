// Adds copies where a result would otherwise be the very bytes of something that has a life of its own.
//
//     input -> Reshape -> output      becomes      input -> Reshape -> copy -> output
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Afterwards no output or next state is a constant or a current state, which is overwritten when a run ends.
void isolate_states(Graph& graph);

/// Lists the states after the inputs and the outputs, and lets each of those *ports* have memory to itself. An app can
/// then bind its own memory to a port, and a state can advance by exchanging two.
void isolate_ports(Graph& graph);

/// Adds a node that copies a value, and gives the copy, which is dense.
ValueId add_copy(Graph& graph, ValueId id);

}  // namespace trefoil::graph
