#include "graph/control_flow.h"

#include <algorithm>

#include "graph/shapes/arithmetic.h"

namespace trefoil {
namespace {

// A call has no kernel. Its outputs are described by CallBuilder, and it is run by execution/call_steps.cpp.
constexpr Binding kCallBinding{
    {"Call", Sharing::Never, 0},
    Backend::Cpu,
    [](const void* /*op*/, Inputs /*inputs*/, Span<TensorInfo> /*outputs*/) { return Status(); },
    [](const void* /*op*/, Inputs /*inputs*/, Outputs /*outputs*/) { return std::vector<Plan>(); },
    nullptr,
    nullptr,
    [](const void* /*op*/) -> const char* { return nullptr; },
    [](const void* /*op*/) { return false; },
    [](const void* /*op*/) { return std::shared_ptr<void>(); }};

}  // namespace

template <>
const Binding& detail::binding<graph::Call, Backend::Cpu>() {
  return kCallBinding;
}
template <>
const Binding& detail::binding<graph::Call, Backend::OpenCL>() {
  return kCallBinding;
}

namespace graph {
namespace {

Status check_single(const char* role, const TensorInfo& info, DataType type) {
  if (info.data_type() == type && info.element_count() == 1) return {};
  return invalid("one number is needed", role, " is ", info, "; expected a single ", type);
}

// A call reads the number without looking at its shape, so a guard has to keep it single.
Status keep_single(Graph& graph, const char* role, ValueId id, DataType type) {
  if (id == kNoValue) return {};
  graph.assume(equal(graph.shape_of(id).product(), 1));
  return check_single(role, graph.values[id].info, type);
}

bool is_constantly_true(const Value& condition) {
  const Result<Memory> flag = condition.contents ? condition.contents() : Status();
  return flag.ok() && *flag->address().as<std::uint8_t>() != 0;
}

std::vector<InputExample> examples_of(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<InputExample> examples;
  examples.reserve(ids.size());
  for (const ValueId id : ids) examples.push_back(graph.example_of(id));
  return examples;
}

}  // namespace

Graph Request::start_graph() const {
  Graph graph;
  graph.budget = budget;
  graph.seen = seen;
  return graph;
}

CallBuilder::Expected CallBuilder::expected_of(const Graph& trial, std::size_t output) {
  Expected expected{trial.values[trial.outputs[output]].info.as_constant(false), {}};
  for (const Dim extent : trial.shape_of(trial.outputs[output])) {
    expected.extents.push_back(extent.is_fixed() ? std::optional(extent) : std::nullopt);
  }
  return expected;
}

Status CallBuilder::allow_both(Expected& expected, const Expected& other) {
  const TensorInfo& a = expected.example;
  const TensorInfo& b = other.example;
  if (a.data_type() != b.data_type() || a.quantization() != b.quantization()) {
    return invalid("a result must have one type", "it is both ", a, " and ", b);
  }
  for (std::size_t axis = 0; axis < expected.extents.size(); ++axis) {
    if (other.extents.size() != expected.extents.size() || other.extents[axis] != expected.extents[axis]) {
      expected.extents[axis].reset();
    }
  }
  return {};
}

Result<Graph> CallBuilder::import_on_trial(const Subgraph& subgraph, std::vector<InputExample> inputs,
                                           std::size_t outputs) {
  TREFOIL_TRY(graph_.budget.admit_nesting(request_.depth + 1));
  TREFOIL_TRY(graph_.budget.count_node());
  TREFOIL_LET(trial,
              subgraph({std::move(inputs), request_.options, graph_.budget.nested(), nullptr, request_.depth + 1}));
  if (trial.is_unfinished || trial.outputs.size() == outputs) return std::move(trial);
  return invalid("a graph has the wrong number of outputs", "got ", trial.outputs.size(), "; expected ", outputs);
}

// Whether a trial may have failed only because the examples were made up.
bool CallBuilder::may_be_mistaken(const Status& refusal, const std::vector<ValueId>& inputs) const {
  return refusal.code() == StatusCode::InvalidArgument &&
         std::any_of(inputs.begin(), inputs.end(), [&](ValueId id) { return graph_.has_guesses(id); });
}

// What a run has shown overrules the trial. It is the type, and then the extents.
ValueId CallBuilder::add_output(std::size_t index, const Expected* expected) {
  const ValueId id = graph_.add_value({names_[index], expected != nullptr ? expected->example : TensorInfo()});
  Observation& observation = graph_.add_observation(id, Observation::Kind::Shape);
  const std::vector<std::int64_t>* seen = graph_.find_seen(observation);
  if (seen == nullptr && expected == nullptr) {
    graph_.is_unfinished = true;
    return id;
  }
  TensorInfo& info = graph_.values[id].info;
  if (seen != nullptr) {
    info = {SymbolicShape(seen->begin() + 1, seen->end()).example(), static_cast<DataType>(seen->front()),
            info.quantization()};
  }
  const Shape shape = info.shape();
  const bool has_rank = expected != nullptr && expected->example.shape().rank() == shape.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (has_rank && expected->extents[axis] && expected->extents[axis]->example() == shape[axis]) {
      observation.dims.push_back(*expected->extents[axis]);
      continue;
    }
    observation.dims.push_back(graph_.symbols->add_variable(
        {Symbols::Kind::Observed, shape[axis], /*depends_on_data=*/true, /*is_guess=*/seen == nullptr}));
  }
  graph_.set_shape(id, observation.dims);
  return id;
}

// With nothing `expected`, only a run can say what the outputs are.
Result<std::vector<ValueId>> CallBuilder::add_call(const Call& call, std::vector<ValueId> inputs,
                                                   const std::vector<Expected>& expected) {
  std::vector<ValueId> outputs;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    outputs.push_back(add_output(i, expected.empty() ? nullptr : &expected[i]));
  }
  if (outputs.empty()) return invalid("it has no outputs");
  graph_.nodes.push_back({Operation(call), std::move(inputs), outputs});
  TREFOIL_TRY(graph_.budget.status());
  return outputs;
}

Result<std::vector<ValueId>> CallBuilder::add_layer(std::string name, Subgraph layer, std::vector<ValueId> inputs,
                                                    const std::vector<ValueId>& parameters,
                                                    const std::vector<ValueId>& examples) {
  Call call{Call::Kind::Layer, std::move(name), {std::move(layer)}};
  std::vector<Dim> sizes;
  for (const ValueId id : parameters) {
    TREFOIL_LET(elements, elements_of(graph_, id, /*guess=*/0));
    call.parameters.push_back(graph_.values[id].info);
    sizes.insert(sizes.end(), elements.begin(), elements.end());
  }
  Node node{Operation(call), std::move(inputs), {}, std::move(sizes)};
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Value example = graph_.values[examples[i]];
    const ValueId id = node.outputs.emplace_back(graph_.add_value({names_[i], example.info.as_constant(false)}));
    graph_.values[id].depends_on_data = graph_.reads_data(node);
    graph_.open_all_axes(id, node);
  }
  TREFOIL_TRY(graph_.budget.count_node());
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

Result<std::vector<ValueId>> CallBuilder::add_if(ValueId condition, Subgraph then_graph, Subgraph else_graph,
                                                 const std::vector<ValueId>& inputs) {
  TREFOIL_TRY(keep_single(graph_, "the condition", condition, DataType::Bool));
  const Call call{Call::Kind::If, "If", {std::move(then_graph), std::move(else_graph)}};
  std::vector<Expected> expected;
  // A branch need not suit the inputs for which the other one is taken, such as an empty cache.
  std::vector<Status> refusals;
  bool knows_both = true;
  for (std::size_t branch = 0; branch < call.graphs.size(); ++branch) {
    const Result<Graph> trial = import_on_trial(call.graphs[branch], examples_of(graph_, inputs), names_.size());
    if (!trial.ok()) refusals.push_back(within(branch == 0 ? "then_branch" : "else_branch", trial.status()));
    if (!trial.ok() && trial.status().code() != StatusCode::InvalidArgument) return refusals.back();
    if (!trial.ok() || trial->is_unfinished) {
      knows_both = false;
      continue;
    }
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (expected.size() == i) expected.push_back(expected_of(*trial, i));
      TREFOIL_TRY(allow_both(expected[i], expected_of(*trial, i)));
    }
  }
  if (refusals.size() == call.graphs.size() && !may_be_mistaken(refusals[0], inputs)) return refusals[0];
  for (Expected& output : expected) {
    if (!knows_both) output.extents.assign(output.extents.size(), std::nullopt);
  }
  std::vector<ValueId> all{condition};
  all.insert(all.end(), inputs.begin(), inputs.end());
  return add_call(call, all, expected);
}

// A loop that only counts, as a scan does, has stacks whose length is known beforehand.
std::optional<Dim> CallBuilder::known_iterations(ValueId count, ValueId condition, const Graph& body) {
  if (count == kNoValue || (!graph_.values[count].contents && graph_.values[count].literal != Literal::Elements) ||
      (condition != kNoValue && !is_constantly_true(graph_.values[condition])) ||
      !is_constantly_true(body.values[body.outputs[0]])) {
    return std::nullopt;
  }
  const Result<std::vector<Dim>> elements = elements_of(graph_, count, /*guess=*/0);
  return elements.ok() ? std::optional(maximum(elements->front(), 0)) : std::nullopt;
}

Result<std::vector<ValueId>> CallBuilder::add_loop(ValueId count, ValueId condition, Subgraph body, std::size_t carried,
                                                   const std::vector<ValueId>& inputs) {
  TREFOIL_TRY(keep_single(graph_, "the count", count, DataType::S64));
  TREFOIL_TRY(keep_single(graph_, "the condition", condition, DataType::Bool));
  if (carried > names_.size()) return invalid("a loop needs an output for each value that it carries");
  const Call call{Call::Kind::Loop, "Loop", {std::move(body)}, {}, carried};
  std::vector<InputExample> examples = examples_of(graph_, inputs);
  examples.insert(examples.begin(), {TensorInfo(Shape{}, DataType::S64)});
  const Result<Graph> trial = import_on_trial(call.graphs[0], examples, 1 + names_.size());
  if (!trial.ok() && !may_be_mistaken(trial.status(), inputs)) return within("body", trial.status());

  std::vector<Expected> expected;
  if (trial.ok() && !trial->is_unfinished) {
    TREFOIL_TRY(check_single("the body's condition", trial->values[trial->outputs[0]].info, DataType::Bool));
    const std::optional<Dim> iterations = known_iterations(count, condition, *trial);
    for (std::size_t i = 0; i < names_.size(); ++i) {
      Expected& output = expected.emplace_back(expected_of(*trial, 1 + i));
      if (i < carried) {
        const SymbolicShape first = graph_.shape_of(inputs[i]);
        TREFOIL_TRY(allow_both(output, {graph_.values[inputs[i]].info, {first.begin(), first.end()}}));
        continue;
      }
      SymbolicShape stack = output.example.shape();
      stack.insert(stack.begin(), iterations.value_or(1));
      output.example = {stack.example(), output.example.data_type(), output.example.quantization()};
      output.extents.insert(output.extents.begin(), iterations);
      TREFOIL_TRY(graph_.budget.admit(output.example));
      TREFOIL_TRY(check_descriptor("a stacked output", output.example));
    }
  }
  std::vector<ValueId> all{count, condition};
  all.insert(all.end(), inputs.begin(), inputs.end());
  return add_call(call, all, expected);
}

Status check_is_static(const Graph& graph) {
  constexpr const char* kRefusal = "the model's shapes or steps depend on values, so it can be run but not converted";
  for (const Node& node : graph.nodes) {
    const auto is_open = [&](ValueId id) { return !graph.values[id].open_shape.empty(); };
    const bool is_call = node.operation.as<Call>() != nullptr;
    if (!is_call && node.sizes.empty() && std::none_of(node.outputs.begin(), node.outputs.end(), is_open)) continue;
    return unsupported(kRefusal, "first at '", graph.values[node.outputs[0]].name, "'");
  }
  const auto is_literal = [](const Value& value) { return value.literal != Literal::No; };
  if (!graph.is_unfinished && graph.guards.empty() &&
      std::none_of(graph.values.begin(), graph.values.end(), is_literal)) {
    return {};
  }
  return unsupported(kRefusal);
}

}  // namespace graph
}  // namespace trefoil
