// A STABLEHLO_COMPOSITE node names a layer, such as "odml.rms_norm", and a subgraph that computes it from simpler
// operators. Each such node is replaced by a copy of that decomposition, with inner tensors of its own.
#pragma once

#include "formats/tflite/file.h"

namespace trefoil::tflite {

/// `callees` are the subgraphs that `graph` calls, and have no composites left.
Status inline_composites(Subgraph& graph, const Subgraphs& callees, graph::Budget& budget);

}  // namespace trefoil::tflite
