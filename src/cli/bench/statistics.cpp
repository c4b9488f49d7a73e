#include "cli/bench/statistics.h"

#include <algorithm>

#include "core/error.h"
#include "graph/network_state.h"
#include "graph/work.h"

namespace trefoil::cli {
namespace {

Statistics::Work describe_work(const graph::Program& program, int step) {
  const graph::Graph& graph = program.graph();
  const graph::Work counts = program.work(step);
  Statistics::Work work;
  work.type = graph.values[graph.nodes[step].outputs[0]].info.data_type();
  work.bytes = static_cast<std::size_t>(counts.bytes);
  work.macs = static_cast<std::int64_t>(counts.multiply_adds);
  return work;
}

// The buffers that lie outside the arena are shown after it. Only the first stage is planned without a run.
std::vector<Record> describe_arena(const graph::Program& program, Span<const Network::Node> nodes) {
  const graph::Graph& graph = program.graph();
  const graph::Schedule::Stage& stage = program.schedule().stages[0];
  const graph::Buffers& buffers = program.buffers();
  const int last_node = std::max(static_cast<int>(graph.nodes.size()) - 1, 0);
  std::vector<Record> records;
  const auto add = [&](const std::string& name, const char* kind, const graph::ArenaBlock& block) {
    if (block.bytes == 0) return;
    records.push_back({{{"name", name},
                        {"kind", kind},
                        {"offset", block.offset},
                        {"bytes", block.bytes},
                        {"first", block.first},
                        {"last", std::min(block.last, last_node)}}});
  };
  const graph::Buffers::Layout& layout = *buffers.layout(0);
  const std::size_t tensors = stage.arena_blocks.size();
  for (std::size_t i = 0; i < layout.blocks.size(); ++i) {
    add(i < tensors ? graph.values[stage.arena_blocks[i]].name
                    : nodes[program.prepared()->placement[i - tensors].origin].name,
        i < tensors ? "tensor" : "workspace", layout.blocks[i]);
  }
  std::uint64_t offset = layout.bytes;
  for (const graph::ValueId root : stage.own_blocks) {
    const graph::Lifetime& lifetime = program.schedule().memory.lifetime(root);
    const detail::Storage& storage = *buffers[buffers.locate(root).buffer]->storage;
    add(graph.values[root].name, "tensor", {storage.memory.bytes, lifetime.first, lifetime.last, offset});
    offset += storage.memory.bytes;
  }
  return records;
}

}  // namespace

Statistics collect_statistics(const Network& network) {
  const detail::NetworkState& state = Access::state(network);
  const graph::Program& program = state.executable.program();
  const graph::Graph& graph = program.graph();
  Statistics statistics{
      {}, describe_arena(program, network.nodes()), static_cast<std::size_t>(state.environment.weights->bytes())};
  statistics.nodes.resize(program.listed_nodes());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const graph::Place& place = program.prepared()->placement[i];
    if (program.schedule().memory.is_free(i) || !place.is_listed) continue;
    // A node that is divided between the devices is the sum of its parts.
    Statistics::Work& work = statistics.nodes[place.origin];
    const Statistics::Work earlier = std::exchange(work, describe_work(program, static_cast<int>(i)));
    work.bytes += earlier.bytes;
    work.macs += earlier.macs;
  }
  return statistics;
}

}  // namespace trefoil::cli
