// The passes that put together again the float layers that exporters take apart. A whole layer is one trip through
// memory instead of five or ten. Its result may differ from that of the parts by rounding.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

// Each leaves in parts the layers whose result is marked, by its id, in `spared`.

/// Hard swish, SiLU, and GELU in both its forms.
Status recognize_gates(Graph& graph, const std::vector<bool>& spared = {});
Status recognize_prelu(Graph& graph, const std::vector<bool>& spared = {});
/// Layer norm and RMS norm.
Status recognize_norms(Graph& graph, const std::vector<bool>& spared = {});

/// All three, but for the layers in which other rounding could change an integer result.
Status recognize_layers(Graph& graph);

/// By id, the values that quantised ones are computed from. The search ends at a product in floats: each backend has
/// its own order for those sums, so nothing promises the last bit of what follows.
std::vector<bool> sources_of_integers(const Graph& graph);

}  // namespace trefoil::graph
