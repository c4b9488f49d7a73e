#include "cli/bench/statistics.h"

#include <algorithm>

#include "core/error.h"
#include "graph/planning/memory_plan.h"
#include "graph/prepare.h"
#include "graph/program.h"
#include "graph/work.h"

namespace trefoil::cli {
namespace {

Statistics::Work describe_work(const graph::Graph& graph, const graph::Node& node) {
  const graph::Work counts = graph::work_of(graph, node);
  Statistics::Work work;
  work.type = graph.values[node.outputs[0]].info.data_type();
  work.bytes = static_cast<std::size_t>(counts.bytes);
  work.macs = static_cast<std::int64_t>(counts.multiply_adds);
  return work;
}

std::vector<Record> describe_arena(const graph::Graph& graph, const graph::Program& program) {
  std::vector<std::size_t> temporary_bytes;
  for (const auto& step : program.steps) {
    temporary_bytes.push_back(step.kernel ? step.kernel->workspace().temporary : 0);
  }
  graph::MemoryPlan plan(graph);
  plan.place(temporary_bytes);

  std::vector<Record> blocks;
  const int last_node = std::max(static_cast<int>(graph.nodes.size()) - 1, 0);
  for (std::size_t i = 0; i < plan.blocks().size(); ++i) {
    const graph::ArenaBlock& block = plan.blocks()[i];
    if (block.bytes == 0) continue;
    const bool is_tensor = i < graph.values.size();
    blocks.push_back({{{"name", is_tensor ? graph.values[i].name : program.nodes[i - graph.values.size()].name},
                       {"kind", is_tensor ? "tensor" : "workspace"},
                       {"offset", block.offset},
                       {"bytes", block.bytes},
                       {"first", block.first},
                       {"last", std::min(block.last, last_node)}}});
  }
  return blocks;
}

std::size_t bytes_in(const graph::WeightCache& cache) {
  std::size_t bytes = 0;
  for (const auto& each : cache.plain) bytes += each.second.device.bytes;
  for (const auto& each : cache.packed) bytes += each.second.bytes;
  return bytes;
}

}  // namespace

Result<Statistics> collect_statistics(const Network& network, const Context& context, const Model& model,
                                      const NetworkOptions& options) {
  TREFOIL_LET(graph, graph::prepare_graph(context.backend(), model, options));
  graph::Placement placement;
  for (const Network::Node& node : network.nodes()) {
    placement.push_back({node.backend == context.backend() ? graph::Side::Home : graph::Side::Cpu});
  }
  graph::WeightCache weights;
  TREFOIL_LET(program, graph::Program::compile(context, graph, placement, weights));
  TREFOIL_TRY(context.finish());

  Statistics statistics{{}, describe_arena(graph, program), bytes_in(weights) + bytes_in(program.shape_dependent)};
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    statistics.nodes.push_back(program.steps[i].kernel ? describe_work(graph, graph.nodes[i]) : Statistics::Work{});
  }
  return statistics;
}

}  // namespace trefoil::cli
