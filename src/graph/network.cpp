#include <trefoil/network.h>

#include <atomic>

#include "core/error.h"
#include "core/guarded.h"
#include "graph/model_source.h"
#include "graph/prepare.h"
#include "graph/program.h"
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

  Status plan(const NetworkOptions& wanted, const graph::WeightCache& for_these_shapes = {}) {
    TREFOIL_LET(graph, graph::prepare_graph(context.backend(), model, wanted));
    TREFOIL_LET(placement, graph::place_nodes(context, graph, wanted));
    graph::WeightCache cache = weights.kept_for(graph);
    TREFOIL_LET(compiled, graph::Program::compile(context, graph, placement, cache, for_these_shapes));
    std::vector<Tensor> new_inputs = share_all(compiled.inputs);
    std::vector<Tensor> new_outputs = share_all(compiled.outputs);
    options = NetworkOptions(wanted);
    // Nothing below can fail.
    program = std::move(compiled);
    weights = std::move(cache);
    inputs = std::move(new_inputs);
    outputs = std::move(new_outputs);
    return {};
  }

  Status check_tensors() const {
    TREFOIL_TRY(check_handles("input", inputs, program.inputs));
    return check_handles("output", outputs, program.outputs);
  }

  Context context;
  Model model;
  NetworkOptions options;
  graph::WeightCache weights;
  graph::Program program;
  /// The handles that the caller gets, and so may overwrite.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::atomic<bool> cancelled{false};
};

Network::Network() = default;
Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

Status Network::validate(const Model& model, const NetworkOptions& options) {
  return guarded([&] { return import_graph(model, options).status(); });
}

Status Network::configure(const Context& context, const Model& model, const NetworkOptions& options) {
  return guarded([&]() -> Status {
    auto state = std::make_unique<detail::NetworkState>(context, model);
    TREFOIL_TRY(state->plan(options));
    state_ = std::move(state);
    return {};
  });
}

Status Network::resize(const std::vector<Shape>& input_shapes) {
  return guarded([&]() -> Status {
    if (!state_) return not_configured();
    NetworkOptions options = state_->options;
    options.input_shapes = input_shapes;
    return state_->plan(options);
  });
}

Result<Network> Network::clone() const {
  return guarded([&]() -> Result<Network> {
    if (!state_) return not_configured();
    Network twin;
    twin.state_ = std::make_unique<detail::NetworkState>(state_->context, state_->model);
    twin.state_->weights = state_->weights;
    TREFOIL_TRY(twin.state_->plan(state_->options, state_->program.shape_dependent));
    return twin;
  });
}

Status Network::run() {
  if (!state_) return not_configured();
  TREFOIL_TRY(state_->check_tensors());
  state_->cancelled.store(false, std::memory_order_relaxed);
  return state_->program.run(&state_->cancelled);
}

Status Network::reset() {
  if (!state_) return not_configured();
  state_->program.needs_reset = true;
  return {};
}

Result<std::vector<double>> Network::profile() {
  return guarded([&]() -> Result<std::vector<double>> {
    if (!state_) return not_configured();
    TREFOIL_TRY(state_->check_tensors());
    return state_->program.profile(/*with_transfers=*/true);
  });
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

std::size_t Network::arena_bytes() const {
  return state_ ? state_->program.arena.info().byte_size() + state_->program.cpu_arena.bytes : 0;
}

}  // namespace trefoil
