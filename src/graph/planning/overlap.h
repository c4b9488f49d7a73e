// What it takes for the GPU and the CPU to work at the same time, beyond nodes that do not need each other.
#pragma once

#include "graph/planning/placement.h"
#include "graph/planning/schedule.h"

namespace trefoil::graph {

/// Moves each node of the device up to just after the last CPU node that it needs. The thread that runs the CPU's nodes
/// is the one that enqueues the others, so the device can only work beside a node on what comes before it. Nodes of the
/// CPU keep their order. A graph whose shapes depend on its nodes is left as it is.
void enqueue_early(Graph& graph, Placement& places);

/// The device may still be using a block after its last step, because that step was only enqueued. The CPU would have
/// to wait before it could reuse those bytes. So the blocks that the CPU touches get a part of the arena to themselves,
/// where each lasts until the CPU has had to wait for it anyway.
///
/// By root, this gives that last step, or -1 for a block that the CPU never touches. It is empty if the two sides take
/// turns, when there is nothing to gain. `sides` has one entry for each node of the stage.
std::vector<int> last_steps_of_cpu_blocks(const Graph& graph, const Schedule& schedule, const Schedule::Stage& stage,
                                          const std::vector<Side>& sides);

}  // namespace trefoil::graph
