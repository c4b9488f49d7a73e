#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Such a slice is copied, because as a view it would keep the rest alive.
inline bool is_small_slice(std::size_t bytes, std::size_t whole_bytes) { return bytes <= whole_bytes / 16; }

/// Gives strides to the slices and the parts of concatenations that need no copy on the CPU, so that MemoryPlan lays
/// them inside the whole. The ports must be isolated.
void make_strided_views(Graph& graph);

}  // namespace trefoil::graph
