// A table is *tied* if a gather takes rows from the weights of a low-bit dense layer, as in most small language models.
// On the CPU the gather then reads that layer's packed weights, and the table is not kept beside them.
#pragma once

#include "graph/planning/schedule.h"

namespace trefoil::graph {

struct TiedTable {
  int group;  ///< of the gather
  const Node* layer;
  std::shared_ptr<const Kernel> kernel;  ///< of the layer, which packs its weights alike for all shapes
};

std::vector<TiedTable> find_tied_tables(Device& device, const Graph& graph, const Schedule& schedule);

}  // namespace trefoil::graph
