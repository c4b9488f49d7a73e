// LiteRT's kernels take fewer types and ranks than the format can describe. Some abort the process on the others.
#pragma once

#include "formats/tflite/export.h"

namespace trefoil::tflite {

/// The step itself if LiteRT runs it, or else steps that give the same result through casts and reshapes. The tensors
/// between them become values of `graph`. Where there are no such steps, the failure names the limit.
Result<std::vector<ExportedNode>> fit_kernel_limits(graph::Graph& graph, ExportedNode step);

}  // namespace trefoil::tflite
