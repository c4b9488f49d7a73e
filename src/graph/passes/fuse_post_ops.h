#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/fused_layer.h"

namespace trefoil::graph {

/// A backend's word on whether its kernels apply all of a plan's post-operations in their epilogue.
using TakesPostOps = bool (*)(const FusedPlan& plan);

/// Makes the element-wise nodes that follow a layer with weights its post-operations.
void fuse_post_ops(Graph& graph, TakesPostOps backend_takes);

/// Nothing unless it is a layer with weights, fused already or not.
std::optional<ops::FusedLayer> as_fused_layer(const Operation& operation);

}  // namespace trefoil::graph
