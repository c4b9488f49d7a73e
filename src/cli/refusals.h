// Says why a model cannot run, once for each cause and not once for each node.
#pragma once

#include "graph/support.h"

namespace trefoil::cli {

/// Fails if any node is refused. Nodes share a cause if they have the same operator and the same kind of problem.
Status summarize_refusals(const std::vector<NodeSupport>& support);

/// How many nodes were neither refused nor found to be good.
std::size_t count_unchecked(const std::vector<NodeSupport>& support);

}  // namespace trefoil::cli
