#include "graph/graph.h"

#include <algorithm>

#include "core/error.h"
#include "cpu/cpu.h"
#include "ops/chained_convolution.h"
#include "ops/fused_convolution.h"
#include "ops/general.h"
#include "runtime/staging.h"

namespace trefoil::graph {
namespace {

// Runs one operator on the calling thread. An input with no contents was left out.
Result<Memory> evaluate(const Operation& operation, const std::vector<Value>& inputs, const TensorInfo& output) {
  TREFOIL_LET(device, cpu::open_device({/*threads=*/1, nullptr}));
  FixedArguments arguments;
  std::vector<const TensorInfo*> infos;
  std::vector<Memory> memories;
  for (const Value& input : inputs) {
    TREFOIL_LET(memory, input.contents ? input.contents() : Memory{});
    infos.push_back(input.contents ? &input.info : nullptr);
    arguments.inputs.push_back(memories.emplace_back(memory).address());
  }
  if (operation.binding().sharing == Sharing::SameBytes) return memories[0];

  TREFOIL_LET(kernel, make_kernel(operation.binding(), operation.parameters(), *device, infos, {output}, false));
  TREFOIL_LET(result, device->allocate(output.byte_size()));
  TREFOIL_LET(temporary, device->allocate(kernel->workspace().temporary));
  TREFOIL_LET(persistent, device->allocate(kernel->workspace().persistent));
  arguments.outputs = {result.address()};
  arguments.temporary = temporary.address();
  arguments.persistent = persistent.address();
  TREFOIL_TRY(kernel->prepare(arguments));
  TREFOIL_TRY(kernel->run(arguments));
  return result;
}

// Conversions of stored weights stay recipes. Anything deeper is computed now, as a chain of recipes would take
// stack in proportion to its length, and time exponential in it where branches join.
Status fold(Graph& graph, const Node& node) {
  Value& output = graph.values[node.outputs[0]];
  std::vector<Value> inputs;
  bool is_shallow = true;
  for (const ValueId id : node.inputs) {
    const Value& input = inputs.emplace_back(id != kNoValue ? graph.values[id] : Value{});
    output.depends_on_shapes = output.depends_on_shapes || input.depends_on_shapes;
    is_shallow = is_shallow && !input.is_folded;
  }
  output.info = output.info.as_constant();
  output.is_folded = true;
  output.contents = [operation = node.operation, inputs = std::move(inputs), info = output.info] {
    return evaluate(operation, inputs, info);
  };
  if (is_shallow) return {};
  TREFOIL_LET(memory, output.contents());
  output.contents = [memory]() -> Result<Memory> { return memory; };
  return {};
}

}  // namespace

const char* Operation::name() const {
  if (const auto* fused = as<ops::FusedConvolution>()) return Operation(fused->convolution).name();
  if (const auto* evaluate = as<ops::Evaluate>()) return to_string(evaluate->formula);
  if (const auto* table = as<ops::Tabulate>()) return to_string(table->formula);
  const auto* chain = as<ops::ChainedConvolution>();
  return chain != nullptr ? std::visit([](const auto& head) { return Operation(head).name(); }, chain->head)
                          : host_->name;
}

ValueId Graph::add_value(Value value) {
  value.info = value.info.as_constant(value.contents != nullptr);
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

Status Graph::add_node(Node node) {
  std::vector<TensorInfo> results = output_infos(node);
  TREFOIL_TRY(node.operation.binding().infer(node.operation.parameters(), input_infos(node), results));
  for (std::size_t i = 0; i < results.size(); ++i) values[node.outputs[i]].info = results[i];

  // A Lambda may have effects or state, so it runs every time.
  const auto is_known = [&](ValueId id) { return id == kNoValue || values[id].contents != nullptr; };
  const bool can_fold = node.operation.as<op::Lambda>() == nullptr && node.outputs.size() == 1;
  if (can_fold && std::all_of(node.inputs.begin(), node.inputs.end(), is_known)) return fold(*this, node);
  nodes.push_back(std::move(node));
  return {};
}

std::vector<const TensorInfo*> Graph::input_infos(const Node& node) const {
  std::vector<const TensorInfo*> infos;
  for (const ValueId id : node.inputs) infos.push_back(id != kNoValue ? &values[id].info : nullptr);
  return infos;
}

std::vector<TensorInfo> Graph::output_infos(const Node& node) const {
  std::vector<TensorInfo> infos;
  for (const ValueId id : node.outputs) infos.push_back(values[id].info);
  return infos;
}

}  // namespace trefoil::graph
