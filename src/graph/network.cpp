#include <trefoil/network.h>

#include <atomic>
#include <chrono>

#include "core/error.h"
#include "graph/epilogues.h"
#include "graph/half_precision.h"
#include "graph/model_source.h"
#include "graph/program.h"
#include "graph/rewrite.h"
#include "runtime/configured_operator.h"
#include "runtime/tensor_state.h"

namespace trefoil {
namespace {

std::vector<Tensor> share_all(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> handles;
  handles.reserve(tensors.size());
  for (const Tensor& tensor : tensors) handles.push_back(Access::share(tensor));
  return handles;
}

// Kernels have the arena's addresses, and would silently ignore another tensor.
Status check_handles(const char* role, const std::vector<Tensor>& handles, const std::vector<Tensor>& planned) {
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (Access::state(handles[i]) == Access::state(planned[i])) continue;
    return invalid("a tensor of the network was replaced", role, " ", i,
                   " was assigned to or moved from; configure again, and use write, read or map on it instead");
  }
  return {};
}

}  // namespace

struct detail::NetworkState {
  NetworkState(const Context& context, const Model& model) : context(context), model(model) {}

  Status plan(const NetworkOptions& wanted) {
    TREFOIL_LET(graph, import_graph(model, wanted));
    graph::simplify(graph);
    if (wanted.half_precision) TREFOIL_TRY(graph::use_half_precision(graph, DataType::F16));
    if (context.backend() == Backend::Cpu) graph::fuse_epilogues(graph);
    TREFOIL_LET(compiled, graph::Program::compile(context, graph, weights));
    program = std::move(compiled);
    inputs = share_all(program.inputs);
    outputs = share_all(program.outputs);
    options = wanted;
    needs_reset = true;
    return {};
  }

  Status check_tensors() const {
    TREFOIL_TRY(check_handles("input", inputs, program.inputs));
    return check_handles("output", outputs, program.outputs);
  }

  Status run_step(std::size_t index) const {
    const graph::Program::Step& step = program.steps[index];
    return step.kernel ? within(program.nodes[index].name, step.kernel->run(step.arguments)) : Status();
  }

  // Left until a run, so that neither `configure` nor `reset` has to wait for a device.
  Status begin_run() {
    if (!needs_reset) return {};
    for (const graph::Program::StateCopy& state : program.states) {
      TREFOIL_TRY(state.kernel->run(DirectArguments({state.initial.device.address()}, state.current)));
    }
    needs_reset = false;
    return {};
  }

  Status end_run() const {
    for (const graph::Program::StateCopy& state : program.states) {
      TREFOIL_TRY(state.kernel->run(DirectArguments({state.next}, state.current)));
    }
    return {};
  }

  Context context;
  Model model;
  NetworkOptions options;
  graph::WeightCache weights;
  graph::Program program;
  /// The handles that the caller gets, and so may overwrite.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  bool needs_reset = true;
  std::atomic<bool> cancelled{false};
};

Network::Network() = default;
Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

Status Network::validate(const Model& model, const NetworkOptions& options) {
  return import_graph(model, options).status();
}

Status Network::configure(const Context& context, const Model& model, const NetworkOptions& options) {
  auto state = std::make_unique<detail::NetworkState>(context, model);
  TREFOIL_TRY(state->plan(options));
  state_ = std::move(state);
  return {};
}

Status Network::resize(const std::vector<Shape>& input_shapes) {
  if (!state_) return not_configured();
  NetworkOptions options = state_->options;
  options.input_shapes = input_shapes;
  return state_->plan(options);
}

Status Network::run() {
  // Some drivers start nothing until they are flushed, and would sit idle while the rest is enqueued.
  constexpr std::size_t kStepsPerFlush = 24;
  if (!state_) return not_configured();
  TREFOIL_TRY(state_->check_tensors());
  Device& device = *Access::device(state_->context);
  state_->cancelled.store(false, std::memory_order_relaxed);
  TREFOIL_TRY(state_->begin_run());
  for (std::size_t i = 0; i < state_->program.steps.size(); ++i) {
    if (state_->cancelled.load(std::memory_order_relaxed))
      return failure(StatusCode::Cancelled, "the run was cancelled");
    TREFOIL_TRY(state_->run_step(i));
    if (i % kStepsPerFlush == kStepsPerFlush - 1) TREFOIL_TRY(device.flush());
  }
  TREFOIL_TRY(state_->end_run());
  return device.flush();
}

Status Network::reset() {
  if (!state_) return not_configured();
  state_->needs_reset = true;
  return {};
}

Result<std::vector<double>> Network::profile() {
  using Clock = std::chrono::steady_clock;
  if (!state_) return not_configured();
  TREFOIL_TRY(state_->check_tensors());
  std::vector<double> milliseconds(state_->program.steps.size());
  TREFOIL_TRY(state_->begin_run());
  TREFOIL_TRY(state_->context.finish());
  for (std::size_t i = 0; i < milliseconds.size(); ++i) {
    const Clock::time_point start = Clock::now();
    TREFOIL_TRY(state_->run_step(i));
    TREFOIL_TRY(state_->context.finish());
    milliseconds[i] = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
  TREFOIL_TRY(state_->end_run());
  return milliseconds;
}

void Network::cancel() {
  if (state_) state_->cancelled.store(true, std::memory_order_relaxed);
}

std::size_t Network::input_count() const { return state_ ? state_->program.inputs.size() : 0; }
std::size_t Network::output_count() const { return state_ ? state_->program.outputs.size() : 0; }
Tensor& Network::input(std::size_t index) { return index < input_count() ? state_->inputs[index] : missing_; }
Tensor& Network::output(std::size_t index) { return index < output_count() ? state_->outputs[index] : missing_; }

Span<const Network::Node> Network::nodes() const {
  return state_ ? Span<const Node>(state_->program.nodes) : Span<const Node>();
}

std::size_t Network::arena_bytes() const { return state_ ? state_->program.arena.info().byte_size() : 0; }

}  // namespace trefoil
