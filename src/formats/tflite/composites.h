// A STABLEHLO_COMPOSITE node names a layer, such as "odml.rms_norm", and a subgraph that computes it from simpler
// operators. Each such node is replaced by a copy of that decomposition, with inner tensors of its own. Only
// attention stays whole. A norm's decomposition may hold a factor that its attributes do not mention, so it is copied
// too, and graph::recognize_norms makes one layer of it.
#pragma once

#include "formats/tflite/file.h"

namespace trefoil::tflite {

/// `callees` are the subgraphs that `graph` calls, and have been through this already.
Status inline_composites(Subgraph& graph, const Subgraphs& callees, graph::Budget& budget);

/// Appends the nodes of a WHILE's condition on these operands, and gives the tensor with its result.
/// `inline_composites` does this before each WHILE, whose first input that tensor becomes.
Result<std::int32_t> append_condition(const Subgraph& condition, const std::vector<std::int32_t>& operands,
                                      Subgraph& graph, graph::Budget& budget);

}  // namespace trefoil::tflite
