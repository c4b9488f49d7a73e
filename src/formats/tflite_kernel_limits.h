// LiteRT's kernels take fewer types and ranks than the format can describe. Some abort the process on the others.
#pragma once

#include "formats/tflite_spelling.h"

namespace trefoil::tflite {

/// The step itself if LiteRT runs it, or else steps that give the same result through casts and reshapes. The tensors
/// between them become values of `graph`. Where there are no such steps, the failure names the limit.
Result<std::vector<Spelling>> fit_kernel_limits(graph::Graph& graph, Spelling step);

}  // namespace trefoil::tflite
