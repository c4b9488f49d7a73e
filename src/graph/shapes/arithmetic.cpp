#include "graph/shapes/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/host_device.h"
#include "graph/passes/folding.h"
#include "ops/checks.h"
#include "ops/general.h"

namespace trefoil::graph {
namespace {

using Elements = std::vector<Dim>;

bool is_integer_or_flag(DataType type) {
  return type == DataType::S32 || type == DataType::S64 || type == DataType::Bool;
}

bool is_traceable(const Value& value) {
  const DataType type = value.info.data_type();
  return (is_integer_or_flag(type) || type == DataType::F32) && value.open_shape.empty() &&
         value.info.element_count() <= kMostTracedElements;
}

std::optional<Formula> traced_formula(const Operation& operation) {
  if (const Activation* clamp = operation.fused_activation();
      clamp != nullptr && !(std::isinf(clamp->lower) && std::isinf(clamp->upper))) {
    return std::nullopt;
  }
  if (operation.as<op::Add>() != nullptr) return Formula::Add;
  if (operation.as<op::Subtract>() != nullptr) return Formula::Subtract;
  if (operation.as<op::Multiply>() != nullptr) return Formula::Multiply;
  if (operation.as<op::Cast>() != nullptr) return Formula::Convert;
  const auto* evaluate = operation.as<ops::Evaluate>();
  return evaluate != nullptr ? std::optional(evaluate->formula) : std::nullopt;
}

bool is_traceable(const Graph& graph, const Node& node) {
  const auto fits = [&](ValueId id) { return id != kNoValue && is_traceable(graph.values[id]); };
  if (!node.sizes.empty() || node.outputs.size() != 1 || !fits(node.outputs[0]) ||
      !std::all_of(node.inputs.begin(), node.inputs.end(), fits)) {
    return false;
  }
  const Operation& operation = node.operation;
  if (operation.as<ops::Gather>() != nullptr) return static_cast<bool>(graph.values[node.inputs[1]].contents);
  if (const auto* activation = operation.as<Activation>()) {
    return activation->kind == Activation::Kind::Clamp &&
           graph.values[node.inputs[0]].info.data_type() == DataType::F32;
  }
  if (operation.as<ops::Reduce>() != nullptr) return graph.values[node.outputs[0]].info.element_count() == 1;
  return (operation.has(ops::kMoves) && operation.as<op::Pad>() == nullptr) || traced_formula(operation);
}

Result<Elements> read_constant(const Value& constant) {
  TREFOIL_LET(memory, constant.contents());
  Elements elements(constant.info.element_count());
  for (std::size_t i = 0; i < elements.size(); ++i) {
    elements[i] = load_element(constant.info.data_type(), memory.base.get(), i);
  }
  return elements;
}

// The operator itself moves the elements' numbers, which shows where each one goes.
Result<Elements> trace_move(const Graph& graph, const Node& node, const std::vector<Elements>& inputs) {
  if (node.operation.binding().sharing == Sharing::SameBytes) return inputs[0];
  Elements all;
  std::vector<Constant> numbered;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = graph.values[node.inputs[i]];
    if (i == 1 && node.operation.as<ops::Gather>() != nullptr) {
      numbered.push_back({input.info, input.contents});
      continue;
    }
    TREFOIL_LET(numbers, HostDevice::allocate_host(inputs[i].size() * sizeof(std::int64_t)));
    std::iota(numbers.address().as<std::int64_t>(), numbers.address().as<std::int64_t>() + inputs[i].size(),
              all.size());
    numbered.push_back({{input.info.shape(), DataType::S64}, contents_in(numbers)});
    all.insert(all.end(), inputs[i].begin(), inputs[i].end());
  }
  const TensorInfo output(graph.values[node.outputs[0]].info.shape(), DataType::S64);
  TREFOIL_LET(moved, evaluate(node.operation, numbered, output));
  Elements elements(output.element_count());
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = all[moved.address().as<std::int64_t>()[i]];
  return elements;
}

Result<Elements> trace(const Graph& graph, const Node& node, const std::vector<Elements>& inputs) {
  const TensorInfo& output = graph.values[node.outputs[0]].info;
  const DataType type = graph.values[node.inputs.back()].info.data_type();
  if (const auto* reduce = node.operation.as<ops::Reduce>()) {
    const auto fold = [&](Dim a, Dim b) { return Symbols::apply(reduce->formula, type, {a, b}); };
    return Elements{std::accumulate(inputs[0].begin() + 1, inputs[0].end(), inputs[0][0], fold)};
  }
  if (const auto* clamp = node.operation.as<Activation>()) {
    Elements elements = inputs[0];
    for (Dim& element : elements) {
      element = Symbols::apply(Formula::Maximum, type, {element, load_element(type, &clamp->lower, 0)});
      element = Symbols::apply(Formula::Minimum, type, {element, load_element(type, &clamp->upper, 0)});
    }
    return elements;
  }
  const std::optional<Formula> formula = traced_formula(node.operation);
  if (!formula) return trace_move(graph, node, inputs);
  Elements elements(output.element_count());
  if (elements.empty()) return elements;
  ops::broadcast_loop(graph.input_infos(node), output.shape()).for_each([&](int index, const Loop::Offsets& at) {
    Elements operands(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) operands[i] = inputs[i][at[i]];
    elements[index] = formula == Formula::Convert ? Symbols::convert(operands[0], type, output.data_type())
                                                  : Symbols::apply(*formula, type, operands);
  });
  return elements;
}

Elements observe_elements(Graph& graph, ValueId id, std::int64_t guess) {
  const TensorInfo info = graph.values[id].info;
  // It follows from the shapes alone, by steps that cannot be traced. With fixed shapes it is a constant.
  graph.needs_fixed_shapes |= !graph.values[id].depends_on_data;
  Observation& observation = graph.add_observation(id, Observation::Kind::Elements);
  const std::vector<std::int64_t>* seen = graph.find_seen(observation);
  const bool is_guess = seen == nullptr || seen->size() != info.element_count();
  const DataType type = info.data_type();
  const Dim guessed =
      Symbols::convert(type == DataType::Bool ? 0 : guess, DataType::S64, is_float(type) ? DataType::F32 : type);
  for (std::size_t i = 0; i < info.element_count(); ++i) {
    observation.dims.push_back(graph.symbols->add_variable(
        {Symbols::Kind::Observed, is_guess ? guessed.example() : (*seen)[i], /*depends_on_data=*/true, is_guess}));
  }
  return observation.dims;
}

// In {batch, count, 192} only the count comes from data. Tracing back to it keeps the other two known.
Result<Elements> find_elements(Graph& graph, ValueId id, std::int64_t guess, int depth) {
  constexpr int kMostSteps = 16;
  if (graph.values[id].contents) return read_constant(graph.values[id]);
  if (!graph.values[id].elements.empty() || graph.values[id].info.element_count() == 0)
    return graph.values[id].elements;
  const int producer = graph.values[id].producer;
  const Node* node = producer >= 0 && depth < kMostSteps ? &graph.nodes[producer] : nullptr;
  const auto is_whole = [&](ValueId input) { return is_integer_or_flag(graph.values[input].info.data_type()); };
  if (node == nullptr || !is_traceable(graph, *node) ||
      !std::all_of(node->inputs.begin(), node->inputs.end(), is_whole)) {
    return graph.values[id].elements = observe_elements(graph, id, guess);
  }
  std::vector<Elements> inputs;
  for (const ValueId input : node->inputs) {
    TREFOIL_LET(elements, find_elements(graph, input, guess, depth + 1));
    inputs.push_back(elements);
  }
  TREFOIL_LET(traced, trace(graph, *node, inputs));
  return graph.values[id].elements = traced;
}

}  // namespace

Result<bool> try_to_trace(Graph& graph, const Node& node) {
  const auto is_literal = [&](ValueId id) { return id != kNoValue && graph.values[id].literal == Literal::Elements; };
  const auto is_known = [&](ValueId id) { return is_literal(id) || graph.values[id].contents; };
  if (std::none_of(node.inputs.begin(), node.inputs.end(), is_literal) || !is_traceable(graph, node) ||
      !std::all_of(node.inputs.begin(), node.inputs.end(), is_known)) {
    return false;
  }
  std::vector<Elements> inputs;
  for (const ValueId id : node.inputs) {
    TREFOIL_LET(elements, is_literal(id) ? graph.values[id].elements : read_constant(graph.values[id]));
    inputs.push_back(elements);
  }
  TREFOIL_LET(traced, trace(graph, node, inputs));
  TREFOIL_TRY(graph.set_elements(node.outputs[0], traced));
  return true;
}

Result<std::vector<Dim>> elements_of(Graph& graph, ValueId id, std::int64_t guess) {
  const Value& value = graph.values[id];
  if (!value.contents && value.info.element_count() > kMostTracedElements) {
    return unsupported("a parameter that is not constant is too long", "'", value.name, "' has ",
                       value.info.element_count(), " elements; the limit is ", kMostTracedElements);
  }
  graph.fix_shape(id);
  if (value.literal != Literal::Count) return find_elements(graph, id, guess, 0);
  Elements counted(value.info.element_count());
  for (std::size_t i = 0; i < counted.size(); ++i) counted[i] = static_cast<std::int64_t>(i);
  return counted;
}

}  // namespace trefoil::graph
