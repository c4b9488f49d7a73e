#include "graph/execution/executable.h"

#include <algorithm>

#include "core/guarded.h"
#include "graph/prepare.h"

namespace trefoil::graph {
namespace {

std::vector<InputExample> own_inputs(const Graph& graph) {
  std::vector<InputExample> examples;
  for (std::size_t i = 0; i + graph.states.size() < graph.inputs.size(); ++i)
    examples.push_back(graph.example_of(graph.inputs[i]));
  return examples;
}

// It runs for each state in each run, and std::swap would make three calls.
void exchange_memory(const Port& a, const Port& b) {
  a->storage->memory.base.swap(b->storage->memory.base);
  std::swap(a->storage->memory.bytes, b->storage->memory.bytes);
}

}  // namespace

Executable::Executable(Environment& environment, Subgraph source, std::vector<InputExample> inputs,
                       std::vector<Port> outputs, std::vector<Tie> ties, int depth)
    : environment_(environment),
      source_(std::move(source)),
      examples_(std::move(inputs)),
      output_count_(outputs.size()),
      ties_(std::move(ties)),
      depth_(depth),
      outputs_(std::move(outputs)),
      share_(environment) {
  for (const InputExample& example : examples_) {
    if (example.contents) break;
    wanted_.push_back(example.info);
    inputs_.push_back(make_port(environment.context));
  }
  input_count_ = inputs_.size();
}

Executable::Executable(Environment& environment, std::shared_ptr<const PreparedGraph> graph)
    : Executable(environment, nullptr, own_inputs(graph->graph), {}) {
  output_count_ = graph->graph.outputs.size() - graph->graph.states.size();
  while (outputs_.size() < output_count_) outputs_.push_back(make_port(environment.context));
  start_from(std::move(graph));
}

std::vector<InputExample> Executable::examples() const {
  std::vector<InputExample> examples = examples_;
  for (std::size_t i = 0; i < input_count_; ++i) {
    const Shape& before = examples_[i].info.shape();
    const Shape& now = wanted_[i].shape();
    for (int axis = 0; axis < now.rank(); ++axis) {
      if (before.rank() != now.rank() || before[axis] != now[axis]) examples[i].open_axes |= 1U << axis;
    }
    examples[i].info = wanted_[i].with_strides({});
  }
  return examples;
}

std::vector<InputExample> Executable::planned_inputs() const {
  std::vector<InputExample> inputs = examples_;
  for (std::size_t i = 0; i < input_count_; ++i) inputs[i].info = program_->planned_input(i).with_strides({});
  return inputs;
}

Status Executable::undoing_failure(const std::function<Status()>& change) {
  std::vector<std::pair<TensorInfo, Memory>> saved;
  saved.reserve(inputs_.size() + outputs_.size());
  for (const std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (const Port& port : *ports) saved.emplace_back(port->info, port->storage->memory);
  }
  const std::uint64_t shared_bytes = share_.bytes();
  Status status = guarded(change);
  if (status.ok()) return status;
  auto next = saved.begin();
  for (const std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (const Port& port : *ports) std::tie(port->info, port->storage->memory) = *next++;
  }
  share_.set(shared_bytes);
  return status;
}

Status Executable::reshape() {
  is_reshaped_ = false;
  if (program_ != nullptr && program_->is_planned_for(wanted_)) {
    TREFOIL_TRY(program_->reshape(wanted_));
  } else {
    TREFOIL_TRY(undoing_failure([this] { return reshape_or_import(); }));
  }
  // The ports of an inner graph are its caller's, which may change them.
  is_reshaped_ = depth_ == 0;
  return {};
}

Status Executable::reshape_or_import() {
  if (program_ != nullptr) {
    Status status = program_->reshape(wanted_);
    if (status.ok() || !program_->is_outdated()) return status;
  } else if (given_graph_ != nullptr) {
    return adopt(std::exchange(given_graph_, nullptr), /*keeps_state=*/false);
  }
  // For shapes that the model itself refuses, this also finds the message that names its nodes.
  return import_and_adopt(nullptr);
}

Result<std::shared_ptr<const PreparedGraph>> Executable::import(std::vector<InputExample> inputs, const Seen* seen) {
  const auto import_once = [&] {
    return source_({inputs, environment_.options, Budget(environment_.limits), seen, depth_,
                    environment_.context.backend() == Backend::Cpu});
  };
  const auto is_open = [](const InputExample& input) { return input.open_axes != 0; };
  const bool has_open_axes = !needs_fixed_shapes_ && std::any_of(inputs.begin(), inputs.end(), is_open);
  Result<Graph> graph = has_open_axes ? import_once() : Status();
  if (!graph.ok() || graph->needs_fixed_shapes) {
    for (InputExample& input : inputs) input.open_axes = 0;
    graph = import_once();
    TREFOIL_TRY(graph.status());
    needs_fixed_shapes_ |= has_open_axes;
  }
  if (!graph->is_unfinished && graph->outputs.size() != output_count_) {
    return invalid("a graph has the wrong number of outputs", "got ", graph->outputs.size(), "; expected ",
                   output_count_);
  }
  TREFOIL_TRY(prepare(*graph, environment_.context.backend(), environment_.options, ties_, &environment_.device()));
  TREFOIL_LET(placement,
              depth_ == 0 ? place_nodes(environment_, *graph) : required_places(environment_.context, *graph));
  return std::make_shared<const PreparedGraph>(PreparedGraph{*std::move(graph), std::move(placement)});
}

Status Executable::import_and_adopt(const Seen* seen) {
  if (!source_) return unsupported("the model's shapes depend on its values");
  std::vector<InputExample> inputs = examples();
  TREFOIL_LET(prepared, import(inputs, seen));
  TREFOIL_TRY(adopt(prepared, /*keeps_state=*/seen != nullptr));
  examples_ = std::move(inputs);
  return {};
}

Status Executable::adopt(const std::shared_ptr<const PreparedGraph>& prepared, bool keeps_state) {
  const Graph& graph = prepared->graph;
  Device& device = environment_.device();
  std::vector<TensorInfo> wanted(wanted_.begin(), wanted_.begin() + static_cast<std::ptrdiff_t>(input_count_));
  std::vector<Port> inputs = inputs_;
  std::vector<Port> outputs = outputs_;
  inputs.resize(input_count_ + graph.states.size());
  outputs.resize(output_count_ + graph.states.size());
  std::vector<Variable> variables(graph.states.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const TensorInfo& info = wanted.emplace_back(graph.values[graph.states[i].current].info);
    for (Port* port : {&inputs[input_count_ + i], &outputs[output_count_ + i]}) {
      if (*port == nullptr) *port = make_port(environment_.context);
    }
    // A run that finds the graph outdated starts again, from the same state.
    variables[i].needs_reset = !keeps_state || i >= variables_.size() || variables_[i].needs_reset;
    TREFOIL_TRY(variables[i].copier.prepare(device, info, info));
  }
  auto program = std::make_unique<Program>(environment_, share_, prepared, inputs, outputs, depth_);
  TREFOIL_TRY(program->reshape(wanted));
  TREFOIL_TRY(program->rehearse());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    TREFOIL_LET(host, graph.states[i].initial());
    TREFOIL_LET(initial, device.constant(host.base.get(), wanted[input_count_ + i].byte_size()));
    variables[i].initial = initial;
    if (device.is_host()) variables[i].initial_on_host = host;
  }
  // Nothing below can fail.
  program_ = std::move(program);
  wanted_ = std::move(wanted);
  inputs_ = std::move(inputs);
  outputs_ = std::move(outputs);
  variables_ = std::move(variables);
  ++imports_;
  return {};
}

void Executable::reset_variables() {
  for (Variable& variable : variables_) variable.needs_reset = true;
}

Status Executable::start_variables() {
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    Variable& variable = variables_[i];
    const detail::TensorState& port = *inputs_[input_count_ + i];
    if (!variable.needs_reset) continue;
    TREFOIL_TRY(variable.copier.copy(environment_.device(), port.info, variable.initial.address(), port.info,
                                     address_of(port)));
    variable.needs_reset = false;
  }
  return {};
}

// Nothing is copied. The output either extends the input where it lies, or the two exchange their memory.
void Executable::advance(const Tie& tie) {
  detail::TensorState& input = *inputs_[tie.input];
  const detail::TensorState& output = *outputs_[tie.output];
  const Graph& graph = program_->graph();
  if (graph.values[graph.outputs[tie.output]].strides.empty())
    exchange_memory(inputs_[tie.input], outputs_[tie.output]);
  input.info = output.info;
}

Status Executable::run(Timing* timing) {
  if (!is_reshaped_) TREFOIL_TRY(reshape());
  const bool stays_reshaped = std::exchange(is_reshaped_, false) && ties_.empty();
  const std::uint64_t iterations = environment_.iterations;
  Seen seen;
  while (true) {
    TREFOIL_TRY(start_variables());
    Status status = program_->run(timing);
    if (status.ok()) break;
    if (!program_->is_outdated()) return status;
    // Each import must start from more than the last, or this would never end.
    const std::size_t known = seen.size();
    program_->report(seen);
    if (seen.size() == known) return status;
    TREFOIL_TRY(undoing_failure([&] { return import_and_adopt(&seen); }));
    environment_.iterations = iterations;
  }
  for (const Tie& tie : ties_) {
    advance(tie);
    wanted_[tie.input] = inputs_[tie.input]->info;
  }
  for (std::size_t i = 0; i < variables_.size(); ++i)
    exchange_memory(inputs_[input_count_ + i], outputs_[output_count_ + i]);
  is_reshaped_ = stays_reshaped;
  return {};
}

}  // namespace trefoil::graph
