#include "graph/execution/tied_tables.h"

#include "cpu/low_bit_dense.h"
#include "ops/general.h"
#include "ops/transformer.h"

namespace trefoil::graph {
namespace {

// It is the same for constants with the same bytes in the same rows.
std::string rows_key(const Value& constant) {
  std::string key = join({constant.info.shape()[0], " of ", constant.info.byte_size(), " "});
  constant.contents.identify(key);
  return key;
}

bool looks_up_rows_of_bytes(const Graph& graph, const Node& node) {
  const auto* gather = node.operation.as<ops::Gather>();
  if (gather == nullptr || gather->axis != 0) return false;
  const Value& table = graph.values[node.inputs[0]];
  const Value& indices = graph.values[node.inputs[1]];
  return table.contents && table.info.data_type() == DataType::U8 && !indices.contents && indices.strides.empty();
}

}  // namespace

std::vector<TiedTable> find_tied_tables(Device& device, const Graph& graph, const Schedule& schedule) {
  std::vector<TiedTable> tables;
  if (device.backend() != Backend::Cpu) return tables;
  std::map<std::string, int> layers;
  bool has_listed_layers = false;
  for (std::size_t group = 0; group < schedule.groups.size(); ++group) {
    // The nodes of a group share a kernel, but not their tables.
    const std::vector<int>& nodes = schedule.groups[group].nodes;
    if (nodes.size() > 1 || !looks_up_rows_of_bytes(graph, graph.nodes[nodes[0]])) continue;
    for (std::size_t step = 0; step < graph.nodes.size() && !has_listed_layers; ++step) {
      const Node& node = graph.nodes[step];
      if (node.operation.as<ops::LowBitFullyConnected>() != nullptr && graph.values[node.inputs[1]].contents)
        layers[rows_key(graph.values[node.inputs[1]])] = static_cast<int>(step);
    }
    has_listed_layers = true;
    const auto found = layers.find(rows_key(graph.values[graph.nodes[nodes[0]].inputs[0]]));
    if (found == layers.end()) continue;
    const Node& layer = graph.nodes[found->second];
    // If this fails, so does the layer's own kernel, with a message that names it.
    Result<KernelPointer> kernel = layer.operation.binding().make(
        layer.operation.parameters(), device, graph.input_infos(layer), graph.output_infos(layer), nullptr);
    if (kernel.ok() && cpu::can_gather_from(**kernel))
      tables.push_back({static_cast<int>(group), &layer, *std::move(kernel)});
  }
  return tables;
}

}  // namespace trefoil::graph
