#include <trefoil/network.h>

#include <algorithm>

#include "core/error.h"
#include "core/guarded.h"
#include "core/port_names.h"
#include "graph/model_source.h"
#include "graph/network_state.h"
#include "runtime/configured_operator.h"

namespace trefoil {
namespace {

using detail::NetworkState;

// Kernels have the ports' addresses, and would silently ignore another tensor.
Status check_handle(const char* role, std::size_t index, const Tensor& handle, const graph::Port& port) {
  if (Access::state(handle) == port) return {};
  return invalid("a tensor of the network was replaced", role, " ", index,
                 " was assigned to or moved from; configure again, and use write, read, map or import_memory instead");
}

Status check_idle(const NetworkState* state) {
  if (state == nullptr) return not_configured();
  return state->background.is_started() ? invalid("a run has been started", "call wait first") : Status();
}

Result<std::size_t> find_port(const char* role, Span<const Model::Port> ports, const std::string& name) {
  if (const std::optional<std::size_t> index = find_by_name(name, ports)) return *index;
  return invalid("unknown name", "the model has no ", role, " named '", name, "'");
}

Result<std::vector<graph::Tie>> find_ties(const Model& model, const NetworkOptions& options) {
  std::vector<graph::Tie> ties;
  for (const auto& [input_name, output_name] : options.tied_inputs) {
    TREFOIL_LET(input, find_port("input", model.inputs(), input_name));
    TREFOIL_LET(output, find_port("output", model.outputs(), output_name));
    const auto is_same = [&](const graph::Tie& tie) { return tie.output == output || tie.input == input; };
    if (std::any_of(ties.begin(), ties.end(), is_same) || options.constant_inputs.count(input_name) > 0) {
      return invalid("a tensor can be tied only once, and not if it is constant", "'", output_name, "' to '",
                     input_name, "'");
    }
    ties.push_back({output, input});
  }
  return ties;
}

Result<graph::Graph> import_with_ties(const Model& model, const graph::Request& request,
                                      const std::vector<graph::Tie>& ties) {
  TREFOIL_LET(graph, import_model(model, request));
  for (const graph::Tie& tie : ties) {
    if (graph.is_unfinished) break;
    const TensorInfo& input = request.inputs[tie.input].info;
    const TensorInfo& output = graph.values[graph.outputs[tie.output]].info;
    if (input.data_type() == output.data_type() && input.quantization() == output.quantization() &&
        input.shape().rank() == output.shape().rank()) {
      continue;
    }
    return invalid("tied tensors must have one type, quantisation and rank", "output '",
                   model.outputs()[tie.output].name, "' is ", output, " and input '", model.inputs()[tie.input].name,
                   "' is ", input);
  }
  return std::move(graph);
}

// Most models leave their batch open, and few apps change it. So it counts as fixed until one does, which keeps the
// graph as good as that of a static model.
std::vector<graph::InputExample> with_declared_open_axes(const Model& model, std::vector<graph::InputExample> inputs) {
  const std::vector<InputHints>& hints = Access::source(model).input_hints;
  std::map<std::string_view, std::int32_t> labels{{"", 0}, {"?", 0}};
  for (std::size_t i = 0; i < hints.size(); ++i) {
    for (const std::string& name : hints[i].open_axes) {
      const int axis = inputs[i].labels.rank();
      if (axis > 0 && !name.empty()) inputs[i].open_axes |= 1U << axis;
      inputs[i].labels.push_back(labels.emplace(name, labels.size()).first->second);
    }
  }
  return inputs;
}

// A length of 1 is often too short for a model, and the node that then fails does not say where that length came from.
Status with_note_on_open_axes(const Model& model, const NetworkOptions& options, Status status) {
  if (status.code() != StatusCode::InvalidArgument || !options.input_shapes.empty()) return status;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    const Dims open = model.open_axes(i);
    if (open.rank() == 0 || (open[open.rank() - 1] == 0 && model.inputs()[i].info.shape().rank() > 1)) continue;
    return {status.code(), join({status.message(), "\nNo shape was given for input '", model.inputs()[i].name,
                                 "', so its open axes were taken as 1."})};
  }
  return status;
}

std::vector<graph::Port> make_ports(const Context& context, std::size_t count) {
  std::vector<graph::Port> ports(count);
  for (graph::Port& port : ports) port = graph::make_port(context);
  return ports;
}

}  // namespace

NetworkState::NetworkState(const Context& context, const Model& own_model, const NetworkOptions& options,
                           const std::vector<graph::InputExample>& examples, std::vector<graph::Tie> own_ties)
    : model(own_model),
      environment(context, options, Access::source(model).limits_for(options)),
      ties(std::move(own_ties)),
      executable(
          environment, [this](const graph::Request& request) { return import_with_ties(model, request, ties); },
          examples, make_ports(context, model.outputs().size() + options.taps.size()), ties),
      background([this] {
        return guarded([this] {
          Status status = run(nullptr);
          // Even after a failure, nothing may still be working on the app's memory when `wait` returns.
          Status finished = environment.device().finish();
          return status.ok() ? finished : status;
        });
      }) {
  using Role = detail::Storage::Role;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    first_inputs.push_back(examples[i].info);
    executable.input(i)->storage->role = Role::Port;
    inputs.push_back(Access::tensor(executable.input(i)));
  }
  for (std::size_t i = 0; i < model.outputs().size() + options.taps.size(); ++i) {
    output_ports.emplace_back(executable.output(i))->storage->role = Role::Port;
  }
  for (const graph::Tie& tie : ties)
    (output_ports[tie.output] = executable.input(tie.input))->storage->role = Role::State;
  for (const graph::Port& port : output_ports) outputs.push_back(Access::tensor(port));
}

Status NetworkState::plan_first_shapes() {
  TREFOIL_TRY(executable.reshape());
  for (const graph::Tie& tie : ties) TREFOIL_TRY(graph::clear(executable.input(tie.input)));
  return {};
}

std::vector<TensorInfo> NetworkState::current_inputs() const {
  std::vector<TensorInfo> infos(inputs.size());
  for (std::size_t i = 0; i < infos.size(); ++i) infos[i] = executable.wanted_input(i);
  return infos;
}

Status NetworkState::reshape(const std::vector<TensorInfo>& wanted) {
  const std::vector<TensorInfo> before = current_inputs();
  const auto set_inputs = [&](const std::vector<TensorInfo>& infos) {
    for (std::size_t i = 0; i < infos.size(); ++i) executable.set_input(i, infos[i]);
  };
  set_inputs(wanted);
  if (Status status = guarded([&] { return executable.reshape(); }); !status.ok()) {
    set_inputs(before);
    return status;
  }
  executable.reset_variables();
  for (const graph::Tie& tie : ties) {
    if (wanted[tie.input].shape() != before[tie.input].shape()) TREFOIL_TRY(graph::clear(executable.input(tie.input)));
  }
  return {};
}

Status NetworkState::reset() {
  executable.reset_variables();
  environment.runs = 0;
  // The other inputs need not suit these shapes until they are resized, so nothing is planned yet.
  for (const graph::Tie& tie : ties) {
    const graph::Port& port = executable.input(tie.input);
    const TensorInfo& first = first_inputs[tie.input];
    TREFOIL_TRY(graph::reserve(*port, first.byte_size()));
    port->info = first;
    executable.set_input(tie.input, first);
    TREFOIL_TRY(graph::clear(port));
  }
  return {};
}

Status NetworkState::begin_run(bool can_be_cancelled) {
  for (std::size_t i = 0; i < inputs.size(); ++i) TREFOIL_TRY(check_handle("input", i, inputs[i], executable.input(i)));
  for (std::size_t i = 0; i < outputs.size(); ++i) TREFOIL_TRY(check_handle("output", i, outputs[i], output_ports[i]));
  environment.is_cancelled.store(false, std::memory_order_relaxed);
  environment.can_be_cancelled = can_be_cancelled;
  environment.iterations = 0;
  return {};
}

Status NetworkState::run(graph::Timing* timing) {
  TREFOIL_TRY(guarded([&] { return executable.run(timing); }));
  ++environment.runs;
  return environment.device().flush();
}

Network::Network() = default;
Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

Status Network::validate(const Model& model, const NetworkOptions& options) {
  return guarded([&]() -> Status {
    TREFOIL_LET(request, fixed_request(model, options));
    TREFOIL_LET(ties, find_ties(model, options));
    Result<graph::Graph> graph = import_with_ties(model, request, ties);
    return graph.ok() ? finish_import(*graph) : with_note_on_open_axes(model, options, graph.status());
  });
}

Status Network::configure(const Context& context, const Model& model, const NetworkOptions& options) {
  return guarded([&]() -> Status {
    if (state_) TREFOIL_TRY(check_idle(state_.get()));
    TREFOIL_LET(request, fixed_request(model, options));
    TREFOIL_LET(ties, find_ties(model, options));
    auto state =
        std::make_unique<NetworkState>(context, model, options, with_declared_open_axes(model, request.inputs), ties);
    TREFOIL_TRY(with_note_on_open_axes(model, options, state->plan_first_shapes()));
    state_ = std::move(state);
    return {};
  });
}

Status Network::resize(const std::vector<Shape>& input_shapes) {
  return guarded([&]() -> Status {
    TREFOIL_TRY(check_idle(state_.get()));
    TREFOIL_LET(wanted, describe_inputs(state_->model, input_shapes));
    return state_->reshape(wanted);
  });
}

Status Network::resize_inputs(const std::map<std::string, Shape>& input_shapes) {
  return guarded([&]() -> Status {
    TREFOIL_TRY(check_idle(state_.get()));
    std::vector<Shape> shapes;
    for (const TensorInfo& input : state_->current_inputs()) shapes.push_back(input.shape());
    for (const auto& [name, shape] : input_shapes) {
      TREFOIL_LET(index, find_port("input", state_->model.inputs(), name));
      shapes[index] = shape;
    }
    return resize(shapes);
  });
}

Result<Network> Network::clone() const {
  return guarded([&]() -> Result<Network> {
    TREFOIL_TRY(check_idle(state_.get()));
    const graph::Environment& environment = state_->environment;
    Network twin;
    twin.state_ = std::make_unique<NetworkState>(environment.context, state_->model, environment.options,
                                                 state_->executable.planned_inputs(), state_->ties);
    twin.state_->environment.weights = environment.weights;
    twin.state_->first_inputs = state_->first_inputs;
    // A custom operator may have state of its own, so each network needs another.
    if (environment.options.custom_operators.empty())
      twin.state_->executable.start_from(state_->executable.program().prepared());
    TREFOIL_TRY(twin.state_->executable.reshape());
    TREFOIL_TRY(twin.state_->reset());
    return twin;
  });
}

Status Network::run() {
  TREFOIL_TRY(check_idle(state_.get()));
  TREFOIL_TRY(state_->begin_run(/*can_be_cancelled=*/true));
  return state_->run(nullptr);
}

Status Network::start() {
  return guarded([&]() -> Status {
    TREFOIL_TRY(check_idle(state_.get()));
    TREFOIL_TRY(state_->begin_run(/*can_be_cancelled=*/true));
    return state_->background.start();
  });
}

Status Network::wait() {
  if (!state_) return not_configured();
  return state_->background.is_started() ? state_->background.wait() : invalid("no run has been started");
}

Status Network::reset() {
  TREFOIL_TRY(check_idle(state_.get()));
  return guarded([&] { return state_->reset(); });
}

bool Network::has_variables() const { return state_ && state_->executable.has_variables(); }

Result<std::vector<double>> Network::profile() {
  return guarded([&]() -> Result<std::vector<double>> {
    TREFOIL_TRY(check_idle(state_.get()));
    TREFOIL_TRY(state_->begin_run(/*can_be_cancelled=*/false));
    graph::Timing timing;
    TREFOIL_TRY(state_->run(&timing));
    return std::move(timing.milliseconds);
  });
}

void Network::cancel() {
  if (state_) state_->environment.is_cancelled.store(true, std::memory_order_relaxed);
}

std::size_t Network::input_count() const { return state_ ? state_->inputs.size() : 0; }
std::size_t Network::output_count() const { return state_ ? state_->outputs.size() : 0; }
Tensor& Network::input(std::size_t index) { return index < input_count() ? state_->inputs[index] : missing_; }
Tensor& Network::output(std::size_t index) { return index < output_count() ? state_->outputs[index] : missing_; }

Span<const Network::Node> Network::nodes() const {
  if (!state_) return {};
  if (state_->background.is_started()) return state_->nodes;
  const Status status = guarded([&] {
    if (state_->nodes_version != state_->executable.version())
      state_->nodes = state_->executable.program().describe_nodes();
    state_->nodes_version = state_->executable.version();
    return Status();
  });
  return status.ok() ? Span<const Node>(state_->nodes) : Span<const Node>();
}

std::size_t Network::arena_bytes() const {
  return state_ ? static_cast<std::size_t>(state_->environment.tensor_bytes) : 0;
}

}  // namespace trefoil
