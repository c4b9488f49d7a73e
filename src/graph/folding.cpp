#include "graph/folding.h"

#include <algorithm>

#include "cpu/cpu.h"
#include "graph/work.h"
#include "runtime/staging.h"

namespace trefoil::graph {
namespace {

// Runs one operator on the calling thread. An input with no contents was left out.
Result<Memory> evaluate(const Operation& operation, const std::vector<Constant>& inputs, const TensorInfo& output) {
  TREFOIL_LET(device, cpu::open_device({/*threads=*/1, nullptr}));
  FixedArguments arguments;
  std::vector<const TensorInfo*> infos;
  std::vector<Memory> memories;
  for (const Constant& input : inputs) {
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

}  // namespace

bool can_fold(const Graph& graph, const Node& node) {
  const auto is_known = [&](ValueId id) { return id == kNoValue || graph.values[id].contents != nullptr; };
  // A Lambda may have effects or state, so it runs every time.
  if (node.operation.as<op::Lambda>() != nullptr || node.outputs.size() != 1) return false;
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), is_known)) return false;
  // No slower than filling the largest tensor, or a few bytes of a file could keep `validate` busy for years.
  return work_of(graph, node).steps <= static_cast<double>(graph.budget.limits().tensor_bytes);
}

// Conversions of stored weights stay recipes. Anything deeper is computed now, as a chain of recipes would take
// stack in proportion to its length, and time exponential in it where branches join.
Status fold(Graph& graph, const Node& node) {
  Value& output = graph.values[node.outputs[0]];
  TREFOIL_TRY(graph.budget.spend(std::uint64_t{sizeof(Constant)} * node.inputs.size()));
  // Shared, as every reader copies the recipe.
  const auto inputs = std::make_shared<std::vector<Constant>>();
  const Value left_out{};
  bool is_shallow = true;
  for (const ValueId id : node.inputs) {
    const Value& input = id != kNoValue ? graph.values[id] : left_out;
    inputs->push_back({input.info, input.contents});
    output.depends_on_shapes = output.depends_on_shapes || input.depends_on_shapes;
    is_shallow = is_shallow && !input.is_folded;
  }
  output.info = output.info.as_constant();
  output.is_folded = true;
  output.contents = [operation = node.operation, inputs, info = output.info] {
    return evaluate(operation, *inputs, info);
  };
  if (is_shallow) return {};
  TREFOIL_TRY(graph.budget.spend(output.info.byte_size()));
  TREFOIL_LET(memory, output.contents());
  output.contents = contents_in(memory);
  return {};
}

}  // namespace trefoil::graph
