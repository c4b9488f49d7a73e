#include "graph/passes/folding.h"

#include <algorithm>

#include "backend/pages.h"
#include "cpu/cpu.h"
#include "graph/signature.h"
#include "graph/work.h"
#include "ops/general.h"
#include "runtime/staging.h"

namespace trefoil::graph {
namespace {

bool has_constant_inputs(const Graph& graph, const Node& node) {
  const auto is_known = [&](ValueId id) { return id == kNoValue || graph.values[id].contents; };
  // A Lambda may have effects or state, so it runs every time.
  if (node.operation.as<op::Lambda>() != nullptr || node.outputs.size() != 1 || !node.sizes.empty()) return false;
  return std::all_of(node.inputs.begin(), node.inputs.end(), is_known);
}

// Copies and vector kernels do several elements in the time of one step.
double steps_to_fold(const Node& node, const Work& work, const TensorInfo& output) {
  constexpr double kElementsPerStep = 8, kMultiplyAddsPerStep = 64;
  if (node.operation.binding().sharing == Sharing::SameBytes) return 0;
  const Operation& operation = node.operation;
  // Transformers with relative positions pass a stored table through a dense layer.
  if (operation.as<op::FullyConnected>() != nullptr && output.data_type() == DataType::F32)
    return work.multiply_adds / kMultiplyAddsPerStep + work.bytes / sizeof(float) / kElementsPerStep;
  // A gather may copy one element at a time.
  const bool is_fast = (operation.has(ops::kMoves) && operation.as<ops::Gather>() == nullptr) ||
                       operation.has(ops::kArithmetic) || operation.as<op::Dequantize>() != nullptr;
  return is_fast ? work.steps / kElementsPerStep : work.steps;
}

bool pay_to_fold(Graph& graph, const Node& node) {
  // Arithmetic on shapes must be folded for the model to load at all, and the limit on nodes bounds it.
  constexpr FoldingCost kNegligible{256, 2048};
  const Work work = work_of(graph, node);
  if (work.steps > static_cast<double>(graph.budget.limits().tensor_bytes)) return false;

  Value& output = graph.values[node.outputs[0]];
  const double own_steps = steps_to_fold(node, work, output.info);
  double inherited_steps = 0;
  FoldingCost cost{own_steps, 0};
  std::size_t stored_elements = 0;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    Value& input = graph.values[id];
    if (input.stored_elements == 0 && !input.is_folded && !input.is_generated) {
      input.stored_elements = input.info.element_count();
      graph.budget.earn_folding(input.stored_elements);
    }
    stored_elements = std::max(stored_elements, input.stored_elements);
    inherited_steps += input.deferred_steps;
    // Its work has been paid for once. Each further reader makes it happen again.
    if (std::exchange(input.is_read_by_folding, true)) cost.steps += input.deferred_steps;
  }
  if (cost.steps > 0) cost.bytes = static_cast<double>(output.info.byte_size());
  const bool is_negligible = cost.steps <= kNegligible.steps && cost.bytes <= kNegligible.bytes;
  if (!is_negligible && !graph.budget.pay_for_folding(cost, stored_elements, graph.must_fold)) return false;
  output.stored_elements = stored_elements;
  output.deferred_steps = own_steps + inherited_steps;
  return true;
}

Contents deferred_contents(const Operation& operation, std::vector<Constant> constants, const TensorInfo& output) {
  // Weights keep their identity under another shape, and so are held only once.
  if (operation.binding().sharing == Sharing::SameBytes) return constants[0].contents;
  const auto inputs = std::make_shared<const std::vector<Constant>>(std::move(constants));
  const auto identify = [=](std::string& key) {
    key += 'f';
    sign(key, operation);
    sign_elements(key, output);
    sign(key, inputs->size());
    for (const Constant& input : *inputs) {
      sign_elements(key, input.info);
      sign(key, input.info.shape());
      if (input.contents) input.contents.identify(key);
    }
  };
  return {[=] { return evaluate(operation, *inputs, output); }, identify};
}

// Conversions of stored weights are deferred, so that the graph does not hold their results. Anything else is computed
// now: a long chain would take stack in proportion to its length, and time exponential in it where branches join.
Status fold(Graph& graph, const Node& node) {
  constexpr int kMostDeferredNodes = 12;
  constexpr std::size_t kLeastDeferredBytes = 16 << 10;
  Value& output = graph.values[node.outputs[0]];
  TREFOIL_TRY(graph.budget.spend(std::uint64_t{sizeof(Constant)} * node.inputs.size()));
  std::vector<Constant> inputs;
  const Value left_out{};
  bool is_shallow = true;
  output.deferred_nodes = 1;
  for (const ValueId id : node.inputs) {
    const Value& input = id != kNoValue ? graph.values[id] : left_out;
    inputs.push_back({input.info, input.contents});
    output.deferred_nodes += input.deferred_nodes;
    is_shallow = is_shallow && !input.is_folded;
  }
  output.info = output.info.as_constant();
  output.is_folded = true;
  output.contents = deferred_contents(node.operation, std::move(inputs), output.info);
  const bool converts_weights = output.info.byte_size() >= kLeastDeferredBytes &&
                                output.info.element_count() <= output.stored_elements &&
                                output.deferred_nodes <= kMostDeferredNodes;
  if (is_shallow || converts_weights) return {};
  TREFOIL_TRY(graph.budget.spend(output.info.byte_size()));
  TREFOIL_LET(memory, output.contents());
  output.contents = contents_in(memory);
  output.deferred_steps = 0;
  output.deferred_nodes = 0;
  return {};
}

}  // namespace

Result<Memory> evaluate(const Operation& operation, const std::vector<Constant>& inputs, const TensorInfo& output) {
  // Building a device's tables of kernels takes longer than most of these operators, so all threads share one device.
  // It has no threads of its own. It is never destroyed, as a static Network may outlive it.
  static const auto* const opened = new Result<std::shared_ptr<Device>>(cpu::open_device({/*threads=*/1, nullptr}));
  TREFOIL_TRY(opened->status());
  Device& device = ***opened;
  FixedArguments arguments;
  std::vector<const TensorInfo*> infos;
  std::vector<Memory> memories;
  for (const Constant& input : inputs) {
    TREFOIL_LET(memory, input.contents ? input.contents() : Memory{});
    infos.push_back(input.contents ? &input.info : nullptr);
    arguments.inputs.push_back(memories.emplace_back(memory).address());
  }
  if (operation.binding().sharing == Sharing::SameBytes) return memories[0];

  TREFOIL_LET(kernel, make_kernel(operation.binding(), operation.parameters(), device, infos, {output}, false));
  TREFOIL_LET(result, device.allocate(output.byte_size()));
  TREFOIL_LET(temporary, device.allocate(kernel->workspace().temporary));
  TREFOIL_LET(persistent, device.allocate(kernel->workspace().persistent));
  populate(result);
  arguments.outputs = {result.address()};
  arguments.temporary = temporary.address();
  arguments.persistent = persistent.address();
  TREFOIL_TRY(kernel->prepare(arguments));
  TREFOIL_TRY(kernel->run(arguments));
  return result;
}

Result<bool> try_to_fold(Graph& graph, const Node& node) {
  if (!has_constant_inputs(graph, node) || !pay_to_fold(graph, node)) return false;
  TREFOIL_TRY(fold(graph, node));
  return true;
}

}  // namespace trefoil::graph
