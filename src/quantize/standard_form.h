#pragma once

#include "quantize/layers.h"

namespace trefoil::quantization {

/// Rewrites a float graph as nodes that TFLite has at their precision: padding is SAME or VALID, fused activations are
/// its few, layers with weights have a bias, and all floats are F32. Results keep their values, and the steps towards
/// them get their precision. What has no such form is left for the writer to refuse.
Status put_in_standard_form(graph::Graph& graph, Precisions& precisions);

}  // namespace trefoil::quantization
