// Decides which nodes of a half-precision graph must work in float.
//
// A half ends at 65504, so the square of 256 is infinite in it, as is an attention mask. Exporters take norms and masks
// apart in more ways than any pass recognises, so the rules are like those of PyTorch's autocast:
//
// - Norms, squares, powers, exponentials, sums over axes and the sums in averages work in float. So does a node with a
//   constant that is too large or too small for a half.
// - So do the nodes that make a divisor, the operand of a logarithm, the terms of a dot product or attention's scores.
// - Other convolutions and matrix products, which take nearly all the time, work in half unless they read a result of
//   the first kind.
// - Any other node works in float if one of its inputs is a float already.
//
// So a norm stays in float from its mean to the next product, and a mask until after its softmax.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Whether a node works in `type`, and could just as well work in another float type.
bool can_change_float_type(const Graph& graph, const Node& node, DataType type);

/// An entry for each node, which is true for those that work in `type`, F32 or F16, and need float's range.
Result<std::vector<bool>> needs_float_range(const Graph& graph, DataType type);

/// Whether F32 or F16 weights neither overflow a half nor all but vanish in it.
Result<bool> weights_fit_in_half(const Value& weights);

}  // namespace trefoil::graph
