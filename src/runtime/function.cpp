#include <trefoil/function.h>

#include "core/error.h"
#include "core/guarded.h"
#include "runtime/configured_operator.h"
#include "runtime/overlap.h"
#include "runtime/tensor_state.h"

namespace trefoil::detail {

struct PoolState {
  std::shared_ptr<Device> device;
  Memory memory;
};

struct FunctionState {
  std::shared_ptr<const ConfiguredOperator> op;
  /// Our own handles, so that the caller may move its tensors.
  std::vector<Tensor> tensors;
  std::vector<const Tensor*> inputs;
  std::vector<Tensor*> outputs;
  std::shared_ptr<PoolState> temporary;  ///< its own, unless it was given a pool
  Memory persistent;
  bool prepared = false;
  bool has_run = false;
  /// Where the tensors were in the last run that passed the checks, if `has_run`.
  FixedArguments checked;
};

namespace {

using InputTensors = Span<const Tensor* const>;

std::vector<const TensorInfo*> infos_of(InputTensors tensors) {
  std::vector<const TensorInfo*> infos;
  for (const Tensor* tensor : tensors) infos.push_back(tensor != nullptr ? &tensor->info() : nullptr);
  return infos;
}

Status check_owners(const char* role, InputTensors tensors, const Device& device) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr) TREFOIL_TRY(check_owner(role, i, tensors[i], device));
  }
  return {};
}

// Whether views put an output over an input other than as the operator's kernels allow.
bool views_collide(const Binding& binding, InputTensors inputs, InputTensors outputs) {
  for (const Tensor* output : outputs) {
    for (const Tensor* input : inputs) {
      if (input == nullptr || (output == nullptr && input == inputs[0])) continue;
      const TensorState& from = *Access::state(*input);
      const TensorState& to = *Access::state(output != nullptr ? *output : *inputs[0]);
      const bool apart = from.storage != to.storage || from.offset + span_bytes(from.info) <= to.offset ||
                         to.offset + span_bytes(to.info) <= from.offset;
      if (!apart && (from.offset != to.offset || !may_share(binding, from.info, to.info))) return true;
    }
  }
  return false;
}

bool share_elements(const Tensor& a, const TensorInfo& a_info, const Tensor& b, const TensorInfo& b_info) {
  const TensorState& first = *Access::state(a);
  const TensorState& second = *Access::state(b);
  return first.storage == second.storage && elements_overlap(a_info, first.offset, b_info, second.offset);
}

// What descriptors do not show: views, and one tensor given twice.
Status check_destinations(InputTensors inputs, InputTensors outputs, Outputs results) {
  const auto destination = [&](std::size_t o) { return outputs[o] != nullptr ? outputs[o] : inputs[0]; };
  for (std::size_t o = 0; o < outputs.size(); ++o) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || !inputs[i]->info().is_constant()) continue;
      if (share_elements(*inputs[i], inputs[i]->info(), *destination(o), results[o])) return over_constant(i);
    }
    for (std::size_t earlier = 0; earlier < o; ++earlier) {
      if (destination(earlier) == destination(o) ||
          share_elements(*destination(earlier), results[earlier], *destination(o), results[o])) {
        return overlapping_outputs(earlier, o);
      }
    }
  }
  return {};
}

Result<Memory> allocate_workspace(Device& device, std::size_t bytes) {
  return bytes > 0 ? device.allocate(bytes) : Memory{};
}

Status reserve(PoolState& pool, const std::shared_ptr<Device>& device, std::size_t bytes) {
  if (pool.device != nullptr && pool.device != device) return invalid("the workspace pool belongs to another context");
  if (bytes > pool.memory.bytes) {
    TREFOIL_LET(larger, device->allocate(bytes));
    pool.memory = larger;
  }
  pool.device = device;
  return {};
}

Status attach_tensors(FunctionState& state, InputTensors inputs, Span<Tensor* const> outputs) {
  state.tensors.reserve(inputs.size() + outputs.size());  // The lists point into it.
  const auto keep = [&](Tensor tensor) { return &state.tensors.emplace_back(std::move(tensor)); };
  for (const Tensor* input : inputs) state.inputs.push_back(input != nullptr ? keep(Access::share(*input)) : nullptr);
  state.checked.inputs.resize(inputs.size());
  state.checked.outputs.resize(outputs.size());
  state.outputs.reserve(outputs.size());  // Nothing may fail once an output has been described.
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& result = state.op->outputs[i];
    if (outputs[i] == nullptr) {
      TREFOIL_LET(view, inputs[0]->view(result));
      state.outputs.push_back(keep(std::move(view)));
    } else {
      if (!outputs[i]->info().has_shape()) Access::state(*outputs[i])->info = result;
      state.outputs.push_back(keep(Access::share(*outputs[i])));
    }
  }
  state.checked.persistent = state.persistent.address();
  return {};
}

// Descriptors and offsets never change, so only an import can undo what the checks found.
bool are_still_at(InputTensors tensors, const std::vector<Address>& addresses) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr && Access::state(*tensors[i])->storage->memory.base.get() != addresses[i].base) {
      return false;
    }
  }
  return true;
}

void note_addresses(InputTensors tensors, std::vector<Address>& addresses) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr) addresses[i] = address_of(*tensors[i]);
  }
}

}  // namespace

FunctionBase::FunctionBase() = default;
FunctionBase::FunctionBase(const WorkspacePool& pool) : pool_(pool.state_) {}
FunctionBase::FunctionBase(FunctionBase&& other) noexcept = default;
FunctionBase& FunctionBase::operator=(FunctionBase&& other) noexcept = default;
FunctionBase::~FunctionBase() = default;

Status FunctionBase::configure(const Binding& binding, const void* op, const Context* context,
                               const List<const Tensor>& inputs, const List<Tensor>& outputs) {
  return guarded([&]() -> Status {
    std::shared_ptr<void> owned = binding.adopt(op);
    const InputTensors sources = inputs;
    const Span<Tensor* const> targets = outputs;
    const std::vector<const TensorInfo*> input_infos = infos_of(sources);
    const std::vector<const TensorInfo*> output_infos = infos_of(targets);
    // Passing this also shows that the first input exists and has a context.
    TREFOIL_LET(results, ConfiguredOperator::describe(binding, op, input_infos, output_infos));
    const std::shared_ptr<Device>& device =
        context != nullptr ? Access::device(*context) : Access::state(*sources[0])->storage->device;
    TREFOIL_TRY(within(layer_name(binding, op), check_owners("input", sources, *device)));
    TREFOIL_TRY(within(layer_name(binding, op), check_owners("output", targets, *device)));
    TREFOIL_TRY(within(layer_name(binding, op), check_destinations(sources, targets, results)));

    TREFOIL_LET(made, ConfiguredOperator::create(binding, op, std::move(owned), device, input_infos, output_infos,
                                                 views_collide(binding, sources, targets)));
    const std::shared_ptr<PoolState> temporary = pool_ ? pool_ : std::make_shared<PoolState>();
    TREFOIL_TRY(within(made->name, reserve(*temporary, device, made->kernel->workspace().temporary)));
    TREFOIL_LET(persistent, allocate_workspace(*device, made->kernel->workspace().persistent));
    auto state = std::make_unique<FunctionState>();
    state->op = made;
    state->checked.layer = made->name.c_str();
    state->temporary = temporary;
    state->persistent = persistent;
    TREFOIL_TRY(attach_tensors(*state, sources, targets));
    state_ = std::move(state);
    return {};
  });
}

Status FunctionBase::prepare() {
  if (!state_) return not_configured();
  if (!state_->prepared) TREFOIL_TRY(state_->op->prepare(state_->inputs, state_->persistent.address()));
  state_->prepared = true;
  return {};
}

Status FunctionBase::run() {
  if (!state_) return not_configured();
  FunctionState& state = *state_;
  state.checked.temporary = state.temporary->memory.address();
  if (state.has_run && are_still_at(state.inputs, state.checked.inputs) &&
      are_still_at(state.outputs, state.checked.outputs)) {
    const Status status = state.op->kernel->run(state.checked);
    return status.ok() ? Status() : within(state.op->name, status);
  }
  if (!state.prepared) TREFOIL_TRY(state.op->prepare(state.inputs, state.persistent.address()));
  TREFOIL_TRY(state.op->run(state.inputs, state.outputs, state.checked.temporary, state.persistent.address()));
  // Not sooner: after a refused run, the caller may still be filling in the weights.
  state.prepared = state.has_run = true;
  note_addresses(state.inputs, state.checked.inputs);
  note_addresses(state.outputs, state.checked.outputs);
  return {};
}

const Tensor& FunctionBase::output() const {
  static const Tensor kNothing;
  return state_ ? *state_->outputs[0] : kNothing;
}

const char* FunctionBase::name() const { return state_ ? state_->op->name.c_str() : ""; }
const char* FunctionBase::kernel() const { return state_ ? state_->op->kernel->name().c_str() : ""; }

}  // namespace trefoil::detail

namespace trefoil {

WorkspacePool::WorkspacePool() : state_(std::make_shared<detail::PoolState>()) {}
std::size_t WorkspacePool::bytes() const { return state_->memory.bytes; }

}  // namespace trefoil
