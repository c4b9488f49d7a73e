// The half of a Program that fits it to shapes.
#include <algorithm>

#include "core/guarded.h"
#include "graph/execution/copier.h"
#include "graph/execution/program.h"

namespace trefoil::graph {

// Limits and the device would refuse another graph too.
Status Program::outdated(const Status& cause) {
  is_outdated_ = cause.code() == StatusCode::InvalidArgument || cause.code() == StatusCode::Unsupported;
  return cause;
}

bool Program::is_planned_for(Span<const TensorInfo> inputs) const {
  for (std::size_t i = 0; i < inputs.size() && is_planned_; ++i) {
    const TensorInfo& planned = descriptors_[graph().inputs[i]];
    if (inputs[i].shape() != planned.shape() || inputs[i].data_type() != planned.data_type() ||
        inputs[i].quantization() != planned.quantization()) {
      return false;
    }
  }
  return is_planned_;
}

Status Program::reshape(Span<const TensorInfo> inputs) {
  is_outdated_ = false;
  if (is_planned_for(inputs)) return fit_ports();
  Descriptors descriptors = descriptors_;
  Kernels kernels = kernels_;
  Buffers::Checkpoint buffers = buffers_.save();
  Status status = guarded([&] { return plan_first_stage(inputs); });
  is_planned_ |= status.ok();
  if (status.ok()) return status;
  descriptors_ = std::move(descriptors);
  kernels_ = std::move(kernels);
  buffers_.restore(std::move(buffers));
  stages_[0] = {};
  stages_[0].needs_layout = false;
  return status;
}

Status Program::plan_first_stage(Span<const TensorInfo> inputs) {
  TREFOIL_TRY(outdated(take_inputs(inputs)));
  stages_[0].needs_layout = true;
  TREFOIL_TRY(plan(0));
  TREFOIL_TRY(fit_ports());
  for (std::size_t i = 0; i < graph().outputs.size(); ++i) {
    const Value& output = graph().values[graph().outputs[i]];
    const bool is_known = output.open_shape.empty() || (schedule_.stage_of[graph().outputs[i]] == 0 &&
                                                        schedule_.observation_of[graph().outputs[i]] < 0);
    outputs_[i]->info =
        is_known ? descriptors_[graph().outputs[i]] : TensorInfo(output.info.data_type(), output.info.quantization());
    if (is_known && output.strides.empty()) TREFOIL_TRY(reserve(*outputs_[i], outputs_[i]->info.byte_size()));
  }
  // An OpenCL kernel gets its addresses now, and not in the first run. Memory that is not ours may still be missing.
  const auto is_ours = [](const Port& port) { return !port->is_view && !port->storage->is_imported; };
  const bool can_bind =
      std::all_of(inputs_.begin(), inputs_.end(), is_ours) && std::all_of(outputs_.begin(), outputs_.end(), is_ours);
  return can_bind ? bind(0) : Status();
}

Status Program::take_inputs(Span<const TensorInfo> inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) TREFOIL_TRY(descriptors_.take(graph().inputs[i], inputs[i]));
  SymbolValues& numbers = descriptors_.numbers;
  for (const Append& append : graph().appends) {
    constexpr std::int64_t kLeastCapacity = 16;
    const std::int64_t length = numbers(append.length);
    if (length > numbers(append.capacity) || numbers(append.capacity) == 0) {
      const std::int64_t reserved = environment_.options.cache_capacity;
      numbers.set(append.capacity,
                  reserved > 0 && length <= reserved ? reserved : std::max(2 * length, kLeastCapacity));
    }
    const auto most = std::min<std::uint64_t>(environment_.limits.tensor_bytes, kMaxTensorBytes);
    if (static_cast<std::uint64_t>(numbers(append.bytes)) > most)
      numbers.set(append.capacity, std::max<std::int64_t>(length, 1));
    TREFOIL_TRY(descriptors_.update(graph().inputs[append.tie.input]));
  }
  return {};
}

Status Program::plan_call(int step) {
  const Node& node = graph().nodes[step];
  CallStep& call = *steps_[step].call;
  TREFOIL_TRY(call.reshape(call_arguments(step, /*has_memory=*/false)));
  if (node.operation.as<Call>()->kind != Call::Kind::Layer) return {};
  for (std::size_t i = 0; i < node.outputs.size(); ++i) TREFOIL_TRY(descriptors_.take(node.outputs[i], call.output(i)));
  return {};
}

Status Program::plan_kernels(int stage) {
  const Schedule::Stage& own = schedule_.stages[stage];
  for (int group = own.first_group; group < own.end_group; ++group) {
    const int step = schedule_.groups[group].nodes[0];
    const Result<bool> has_changed = kernels_.reshape(group, descriptors_);
    if (has_changed.ok() && *has_changed) {
      stages_[stage].needs_layout = true;
      stages_[stage].needs_binding |= kernels_[group].needs_weights;
      ++version_;
    }
    const Status status = has_changed.ok() && steps_[step].call != nullptr ? plan_call(step) : has_changed.status();
    if (!status.ok()) return outdated(within(steps_[step].place, status));
  }
  for (const Dim guard : own.guards) {
    if (descriptors_.numbers(guard) == 0) return outdated(invalid("the graph does not hold for these shapes"));
  }
  for (const ValueId literal : own.literals) TREFOIL_TRY(outdated(descriptors_.update(literal)));
  return {};
}

Status Program::plan(int stage) {
  TREFOIL_TRY(plan_kernels(stage));
  StageState& state = stages_[stage];
  if (state.needs_layout) {
    const Buffers::Layout* earlier = buffers_.layout(stage);
    TREFOIL_TRY(buffers_.lay_out(stage, descriptors_, kernels_));
    // On the host, a new kernel takes the addresses that the one before it had, unless its weights are new.
    state.needs_binding |= buffers_.layout(stage) != earlier || !environment_.device().is_host();
    TREFOIL_TRY(kernels_.fetch_weights(schedule_.stages[stage], descriptors_, graph().budget.bytes()));
    state.needs_layout = false;
  }
  return buffers_.allocate(stage, descriptors_);
}

Status Program::rehearse() {
  for (int stage = 1; stage < static_cast<int>(stages_.size()); ++stage) {
    // Where the guesses do not suit, the rest is left to the run.
    if (const Status status = plan_kernels(stage); !status.ok())
      return std::exchange(is_outdated_, false) ? Status() : status;
    TREFOIL_TRY(kernels_.fetch_weights(schedule_.stages[stage], descriptors_, graph().budget.bytes()));
  }
  return {};
}

Status Program::fit_input(std::size_t index, std::size_t bytes) {
  detail::TensorState& port = *inputs_[index];
  const TensorInfo& wanted = descriptors_[graph().inputs[index]];
  const Memory& memory = port.storage->memory;
  const bool has_contents = memory.base != nullptr && port.info.has_shape() && port.info.shape() == wanted.shape() &&
                            port.info.data_type() == wanted.data_type() && wanted.element_count() > 0;
  const auto is_laid_out_alike = [&] {
    return (port.info.is_dense() && wanted.is_dense()) || port.info.strides() == wanted.strides();
  };
  if (has_contents && (!is_laid_out_alike() || bytes > memory.bytes) && !port.storage->is_imported && !port.is_view) {
    // A state that grows in place has used up its room.
    Device& device = environment_.device();
    TREFOIL_TRY(environment_.check_room(graph().budget.bytes() + bytes));
    TREFOIL_LET(larger, device.allocate(bytes));
    TREFOIL_TRY(Copier().copy(device, port.info, memory.address(), wanted, larger.address()));
    port.storage->memory = larger;
  }
  TREFOIL_TRY(reserve(port, bytes));
  port.info = wanted;
  return {};
}

Status Program::fit_ports() {
  for (const Append& append : graph().appends) {
    TREFOIL_TRY(fit_input(append.tie.input, static_cast<std::size_t>(descriptors_.numbers(append.bytes))));
  }
  for (std::size_t i = 0; i < graph().inputs.size(); ++i) {
    const ValueId id = graph().inputs[i];
    if (graph().values[id].strides.empty()) TREFOIL_TRY(fit_input(i, descriptors_.bytes(id)));
  }
  return buffers_.allocate(0, descriptors_);
}

}  // namespace trefoil::graph
