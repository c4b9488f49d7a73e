// The passes that put together again the float layers that exporters take apart. A whole layer is one trip through
// memory instead of five or ten. Its result may differ from that of the parts by rounding.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Hard swish, SiLU, and GELU in both its forms.
Status recognize_gates(Graph& graph);
Status recognize_prelu(Graph& graph);
/// Layer norm and RMS norm.
Status recognize_norms(Graph& graph);

/// All three, unless the graph has quantised activations. Then other rounding could change an integer result.
Status recognize_layers(Graph& graph);

}  // namespace trefoil::graph
