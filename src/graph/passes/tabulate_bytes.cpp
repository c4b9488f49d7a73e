// A byte has only 256 values, so any function of one 8-bit tensor that gives another is a table.
//
//   before:  g = Logistic(x)
//            p = Multiply(x, g)
//            y = Add(p, 3)
//
//   after:   y = Lookup{table}(x)
//
// The table comes from running the nodes' own kernels on all 256 bytes, so the result is the same. The steps in between
// may have any type. They stay only if something else reads them.
#include "graph/passes/tabulate_bytes.h"

#include <numeric>

#include "backend/host_device.h"
#include "cpu/lookup.h"
#include "graph/dataflow.h"
#include "graph/passes/cpu_operator.h"
#include "graph/passes/folding.h"
#include "graph/passes/shapes.h"
#include "runtime/composite_kernels.h"

namespace trefoil::graph {
namespace {

constexpr std::int32_t kByteValues = 256;

// (bytes) -> bytes, of the type and scale that the output is described with.
struct Lookup {
  std::vector<std::int16_t> table;
};

Result<KernelPointer> make_lookup_kernel(const void* op, Device& device, Inputs inputs, Outputs outputs,
                                         const Kernel* /*earlier*/) {
  if (outputs[0].element_count() == 0) return sequence_kernel({});
  MapPlan plan = ops::conversion(*inputs[0], outputs[0]);
  plan.method = MapPlan::Method::Lookup;
  return cpu::make_lookup(device, plan, static_cast<const Lookup*>(op)->table);
}

constexpr Binding kLookupBinding = cpu_binding("Lookup", make_lookup_kernel);

bool holds_bytes(const Value& value) {
  const DataType type = value.info.data_type();
  return element_size(type) == 1 && type != DataType::Bool && !value.contents;
}

// A gather whose indices need a check is no such table, as it could fail on a byte that never occurs.
bool is_table_of_importer(const Graph& graph, const Node& node) {
  const auto* gather = node.operation.as<ops::Gather>();
  if (gather == nullptr || gather->range != IndexRange::Unchecked) return false;
  const Value& table = graph.values[node.inputs[0]];
  return table.contents && table.info.shape().rank() == 1;
}

// By value, the 8-bit tensor that it is an element-wise function of, or kNoValue.
std::vector<ValueId> find_byte_sources(const Graph& graph) {
  std::vector<ValueId> sources(graph.values.size(), kNoValue);
  for (ValueId id = 0; id < static_cast<ValueId>(sources.size()); ++id) {
    const Value& value = graph.values[id];
    // A tensor that is smaller than a table has too little to gain.
    const bool is_large = value.info.element_count() >= kByteValues || !value.open_shape.empty();
    if (holds_bytes(value) && is_large) sources[id] = id;
  }
  for (const Node& node : graph.nodes) {
    const bool reads_table = is_table_of_importer(graph, node);
    if (node.operation.binding().sharing != Sharing::Elementwise && !reads_table) continue;
    ValueId source = kNoValue;
    bool has_others = false;
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      if (graph.values[id].contents && (reads_table || graph.values[id].info.element_count() == 1)) continue;
      has_others |= sources[id] == kNoValue || (source != kNoValue && sources[id] != source);
      source = sources[id];
    }
    if (source != kNoValue && !has_others && have_same_shape(graph, source, node.outputs[0])) {
      sources[node.outputs[0]] = source;
    }
  }
  return sources;
}

TensorInfo as_list(const TensorInfo& info, std::int32_t length) {
  return TensorInfo({length}, info.data_type(), info.quantization());
}

}  // namespace

Status tabulate_bytes(Graph& graph) {
  const std::vector<ValueId> sources = find_byte_sources(graph);
  const auto is_step = [&](ValueId id) { return id != kNoValue && sources[id] != kNoValue && sources[id] != id; };
  // A node with a single input, which is the source, is one table already.
  const auto is_replaced = [&](const Node& node) {
    const ValueId result = node.outputs[0];
    return is_step(result) && holds_bytes(graph.values[result]) && (node.inputs.size() > 1 || is_step(node.inputs[0]));
  };
  std::vector<bool> is_needed(graph.values.size());
  bool has_tables = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!is_replaced(*node) && !is_needed[node->outputs[0]]) continue;
    is_needed[node->outputs[0]] = has_tables = true;
    for (const ValueId id : node->inputs) {
      if (is_step(id)) is_needed[id] = true;
    }
  }
  if (!has_tables) return {};

  TREFOIL_LET(all_bytes, HostDevice::allocate_host(kByteValues));
  std::iota(all_bytes.address().as<std::uint8_t>(), all_bytes.address().as<std::uint8_t>() + kByteValues, 0);
  std::vector<Memory> tables(graph.values.size(), all_bytes);
  for (Node& node : graph.nodes) {
    const ValueId result = node.outputs[0];
    if (!is_needed[result]) continue;
    std::vector<Constant> operands(node.inputs.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      const Value& input = graph.values[node.inputs[i]];
      operands[i].info = as_list(input.info, input.contents ? product(input.info.shape()) : kByteValues);
      operands[i].contents = input.contents ? input.contents : contents_in(tables[node.inputs[i]]);
    }
    const TensorInfo output = as_list(graph.values[result].info, kByteValues);
    TREFOIL_TRY(graph.budget.spend(output.byte_size()));
    TREFOIL_LET(table, evaluate(node.operation, operands, output));
    tables[result] = table;
    if (!is_replaced(node)) continue;
    const auto* bytes = table.address().as<std::uint8_t>();
    node.operation = cpu_operation(kLookupBinding, Lookup{{bytes, bytes + kByteValues}});
    node.inputs.assign(1, sources[result]);
  }
  remove_unused(graph);
  return {};
}

}  // namespace trefoil::graph
