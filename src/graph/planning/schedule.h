// The work of planning a graph for one set of shapes, arranged so that there is little of it.
//
// A transformer has hundreds of nodes, but its layers repeat, so there are only a few dozen different ones. Nodes with
// the same operator, parameters and symbolic shapes form a *group*. A resize infers and makes one kernel for each
// group, which all its nodes then run on their own tensors and weights. Likewise, values that are described alike share
// one *descriptor*.
//
// Where a shape depends on data, planning has to wait for the data. The nodes are therefore cut into *stages*: a run
// plans a stage, runs it, reads the few numbers that the next one needs, and so on. Most graphs have a single stage,
// and `resize` always plans the first.
#pragma once

#include "graph/planning/memory_plan.h"

namespace trefoil::graph {

struct Schedule {
  struct Group {
    std::vector<int> nodes;
    std::size_t first_size = 0;  ///< the place of its Node::sizes in a list of those of all groups
  };

  struct Stage {
    int first_node = 0;
    int end_node = 0;
    int first_group = 0;
    int end_group = 0;
    std::vector<int> observations{};  ///< of elements, which are read before it is planned
    std::vector<Dim> guards{};        ///< that can be checked once it is planned
    std::vector<ValueId> literals{};
    /// The blocks that it is the first to write. Those that end with it lie in the arena, which the next stage may
    /// replace by a larger one. The others have memory of their own.
    std::vector<ValueId> arena_blocks{};
    std::vector<ValueId> own_blocks{};
  };

  /// Unless kernels can be shared, each node is a group. An OpenCL kernel holds the addresses of its tensors.
  Schedule(const Graph& graph, bool shares_kernels);

  MemoryPlan memory;
  std::vector<Stage> stages;
  std::vector<Group> groups;
  std::vector<int> group_of;  ///< by node
  std::size_t size_count = 0;
  std::vector<int> descriptor_of;  ///< by value, and -1 for one that is not used
  std::vector<ValueId> described;  ///< by descriptor, one of its values
  // These are by value.
  std::vector<int> stage_of;        ///< the stage that plans it
  std::vector<int> observation_of;  ///< for the output of a loop or a branch, and else -1
  std::vector<unsigned> new_axes;   ///< a bit for each extent that is a variable which this value sets
};

}  // namespace trefoil::graph
