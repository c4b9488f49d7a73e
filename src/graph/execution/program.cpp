// The half of a Program that runs it.
#include "graph/execution/program.h"

#include <algorithm>

#include "graph/shapes/arithmetic.h"
#include "graph/stopwatch.h"
#include "runtime/overlap.h"

namespace trefoil::graph {
namespace {

bool share_memory(const detail::Storage& a, const detail::Storage& b) {
  if (a.imported_address == 0 || b.imported_address == 0) {
    return overlap(*a.device, a.memory.address(), a.memory.bytes, b.memory.address(), b.memory.bytes);
  }
  return std::max(a.imported_address, b.imported_address) <
         std::min(a.imported_address + a.memory.bytes, b.imported_address + b.memory.bytes);
}

}  // namespace

Program::Program(Environment& environment, MemoryShare& share, std::shared_ptr<const PreparedGraph> prepared,
                 std::vector<Port> inputs, std::vector<Port> outputs, int depth)
    : environment_(environment),
      prepared_(std::move(prepared)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      schedule_(graph(), /*shares_kernels=*/environment.device().is_host()),
      descriptors_(graph(), schedule_),
      kernels_(environment, graph(), schedule_, prepared_->placement),
      buffers_(environment, share, graph(), schedule_, inputs_, outputs_),
      twins_(environment.device(), graph(), schedule_),
      steps_(graph().nodes.size()),
      stages_(schedule_.stages.size()),
      movables_(stages_.size()),
      working_steps_(stages_.size()),
      is_observed_(graph().observations.size()) {
  for (const Schedule::Group& group : schedule_.groups) {
    for (std::size_t i = 0; i < group.nodes.size(); ++i) steps_[group.nodes[i]].member = static_cast<int>(i);
  }
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Node& node = graph().nodes[i];
    Step& step = steps_[i];
    step.group = schedule_.group_of[i];
    step.arguments.layer = (step.place = place_of(graph(), node)).c_str();
    step.arguments.reports_bad_indices = environment.reports_bad_indices;
    step.arguments.inputs.resize(node.inputs.size());
    step.arguments.outputs.resize(node.outputs.size());
    if (node.operation.as<Call>() == nullptr) continue;
    std::vector<Port> results;
    for (const ValueId id : node.outputs) {
      const detail::TensorState result{buffers_[buffers_.locate(id).buffer]->storage, graph().values[id].info};
      results.push_back(std::make_shared<detail::TensorState>(result));
    }
    step.call = CallStep::make(environment, graph(), node, std::move(results), depth);
    step.call_inputs.resize(node.inputs.size());
  }
  for (int stage = 0; stage < static_cast<int>(stages_.size()); ++stage) list_work(stage);
}

void Program::list_work(int stage) {
  const auto add = [&](const std::vector<ValueId>& ids, std::vector<Address>& arguments) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == kNoValue || graph().values[ids[i]].contents || buffers_.is_in_arena(ids[i])) continue;
      movables_[stage].push_back({&arguments[i], buffers_.locate(ids[i])});
    }
  };
  for (int step = schedule_.stages[stage].first_node; step < schedule_.stages[stage].end_node; ++step) {
    if (schedule_.memory.is_free(step)) continue;
    working_steps_[stage].push_back(step);
    add(graph().nodes[step].inputs, steps_[step].arguments.inputs);
    add(graph().nodes[step].outputs, steps_[step].arguments.outputs);
  }
}

const NodeWeights& Program::weights_of(int step) const {
  return (*kernels_[schedule_.group_of[step]].weights)[steps_[step].member];
}

CallStep::Arguments Program::call_arguments(int step, bool has_memory) {
  const Node& node = graph().nodes[step];
  std::vector<CallStep::Input>& inputs = steps_[step].call_inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    inputs[i] = {id != kNoValue ? &descriptors_[id] : nullptr};
    if (id == kNoValue || !has_memory) continue;
    if (graph().values[id].contents) {
      inputs[i].memory = &weights_of(step).inputs[i];
    } else {
      const auto [buffer, offset] = buffers_.locate(id);
      inputs[i] = {inputs[i].info, &buffers_[buffer]->storage->memory, buffers_[buffer]->offset + offset};
    }
  }
  return {inputs, kernels_.sizes(schedule_.group_of[step])};
}

// The app may have bound any memory.
Status Program::check_ports() const {
  const Graph& own = graph();
  for (std::size_t o = 0; o < own.outputs.size(); ++o) {
    const detail::Storage& output = *outputs_[o]->storage;
    if (!output.is_imported) continue;
    const auto check_apart = [&](const Port& port, ValueId id) -> Status {
      const detail::Storage& other = *port->storage;
      if (&other == &output || !other.is_imported || !share_memory(output, other)) return {};
      return invalid("overlapping tensors", "output '", own.values[own.outputs[o]].name, "' shares memory with '",
                     own.values[id].name, "'");
    };
    for (std::size_t i = 0; i < own.inputs.size(); ++i) TREFOIL_TRY(check_apart(inputs_[i], own.inputs[i]));
    for (std::size_t i = 0; i < o; ++i) TREFOIL_TRY(check_apart(outputs_[i], own.outputs[i]));
  }
  return {};
}

Status Program::bind_step(int stage, int index) {
  const Node& node = graph().nodes[index];
  const GroupKernel& group = kernels_[schedule_.group_of[index]];
  Step& step = steps_[index];
  if (group.kernel == nullptr) return {};
  const auto address = [&](Buffers::Location location) {
    return group.side == Side::Cpu ? twins_.address(location) : buffers_.address(location);
  };
  const NodeWeights& weights = weights_of(index);
  FixedArguments& arguments = step.arguments;
  arguments.temporary = address(buffers_.locate_workspace(stage, index));
  arguments.persistent = weights.packed.address();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    arguments.inputs[i] =
        id == kNoValue || graph().values[id].contents ? weights.inputs[i].address() : address(buffers_.locate(id));
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    arguments.outputs[i] = address(buffers_.locate(node.outputs[i]));
  arguments.use = Arguments::Use::Run;
  if (kernels_.device_on(group.side).is_host()) return {};
  arguments.use = Arguments::Use::Bind;
  TREFOIL_TRY(group.kernel->run(arguments));
  arguments.use = Arguments::Use::RunBound;
  return {};
}

// Addresses seldom change, so kernels get them here and not on every run. Those of ties do change on every run, and on
// the host only they are then replaced.
Status Program::bind(int stage) {
  if (const Buffers::Moved moved = buffers_.find_moved(); moved != Buffers::Moved::None) {
    const bool can_patch = moved == Buffers::Moved::OutsideArena && environment_.device().is_host();
    for (StageState& each : stages_) (can_patch ? each.needs_patching : each.needs_binding) = true;
  }
  StageState& state = stages_[stage];
  if (!state.needs_binding && !state.needs_patching) return {};
  const Schedule::Stage& own = schedule_.stages[stage];
  for (const ValueId root : own.own_blocks) {
    const detail::TensorState& buffer = *buffers_[buffers_.buffer_of(root)];
    if (buffer.storage->is_imported) TREFOIL_TRY(check_has_memory(buffer, graph().values[root].name));
  }
  TREFOIL_TRY(check_ports());
  if (state.needs_binding) {
    if (!environment_.device().is_host()) TREFOIL_TRY(twins_.plan(stage, descriptors_, kernels_, buffers_));
    for (const int step : working_steps_[stage]) TREFOIL_TRY(within(steps_[step].place, bind_step(stage, step)));
  } else {
    for (const Movable& movable : movables_[stage]) *movable.argument = buffers_.address(movable.location);
  }
  state.needs_binding = state.needs_patching = false;
  state.literals_version.reset();
  return {};
}

Status Program::write_literals(int stage) {
  SymbolValues& numbers = descriptors_.numbers;
  if (stages_[stage].literals_version == numbers.version()) return {};
  Device& device = environment_.device();
  for (const ValueId id : schedule_.stages[stage].literals) {
    const Value& value = graph().values[id];
    const TensorInfo& info = descriptors_[id];
    const std::size_t count = info.element_count();
    if (count == 0) continue;
    const Address address = buffers_.address(buffers_.locate(id));
    TREFOIL_LET(elements, device.map(address, info.byte_size(), /*writable=*/true));
    for (std::size_t i = 0; i < count; ++i) {
      store_element(info.data_type(), elements, i,
                    value.literal == Literal::Count ? static_cast<std::int64_t>(i) : numbers(value.elements[i]));
    }
    TREFOIL_TRY(device.unmap(address, elements));
  }
  stages_[stage].literals_version = numbers.version();
  return {};
}

Status Program::observe_elements(int stage) {
  for (const int index : schedule_.stages[stage].observations) {
    const Observation& observation = graph().observations[index];
    const TensorInfo& info = descriptors_[observation.value];
    // The guard on its shape comes too late for the output of a loop or a branch.
    if (info.element_count() != observation.dims.size()) return outdated(invalid("a parameter has changed its length"));
    std::int64_t elements[kMostTracedElements];
    TREFOIL_TRY(
        environment_.device().read(buffers_.address(buffers_.locate(observation.value)), elements, info.byte_size()));
    for (std::size_t i = 0; i < observation.dims.size(); ++i) {
      descriptors_.numbers.set(observation.dims[i], load_element(info.data_type(), elements, i));
    }
    is_observed_[index] = true;
  }
  return {};
}

Status Program::run_call(int step) {
  CallStep& call = *steps_[step].call;
  TREFOIL_TRY(call.run(call_arguments(step, /*has_memory=*/true)));
  const std::vector<ValueId>& outputs = graph().nodes[step].outputs;
  if (schedule_.observation_of[outputs[0]] < 0) return {};
  for (const ValueId id : outputs) is_observed_[schedule_.observation_of[id]] = true;
  for (std::size_t i = 0; i < outputs.size(); ++i) TREFOIL_TRY(outdated(descriptors_.take(outputs[i], call.output(i))));
  return {};
}

Status Program::run_step(int stage, int index, Timing* timing) {
  Device& device = environment_.device();
  const Step& step = steps_[index];
  const GroupKernel& group = kernels_[step.group];
  const bool is_mixed = twins_.is_mixed(stage);
  TREFOIL_TRY(environment_.check_cancelled());
  std::optional<Stopwatch> stopwatch;
  if (timing != nullptr) stopwatch.emplace();
  if (is_mixed) TREFOIL_TRY(twins_.before_step(stage, index, buffers_));
  if (is_mixed && timing != nullptr && !timing->includes_transfers) {
    TREFOIL_TRY(device.finish());
    stopwatch.emplace();
  }
  TREFOIL_TRY(within(step.place, group.kernel != nullptr ? group.kernel->run(step.arguments) : run_call(index)));
  if (stopwatch) {
    if (group.side == Side::Home) TREFOIL_TRY(device.finish());
    timing->milliseconds[prepared_->placement[index].origin] += stopwatch->elapsed_ms();
  }
  return is_mixed ? twins_.after_step(stage, index, buffers_) : Status();
}

Status Program::run_stage(int stage, Timing* timing) {
  TREFOIL_TRY(bind(stage));
  if (!schedule_.stages[stage].literals.empty()) TREFOIL_TRY(write_literals(stage));
  if (timing != nullptr) TREFOIL_TRY(environment_.device().finish());
  TREFOIL_TRY(environment_.check_cancelled());
  const bool is_mixed = twins_.is_mixed(stage);
  if (is_mixed) TREFOIL_TRY(twins_.begin_stage(stage, buffers_));
  const bool is_plain = timing == nullptr && !is_mixed;
  const Span<const int> indices = working_steps_[stage];
  // A large model's weights push its steps out of the cache between runs, so each is fetched while another runs.
  constexpr std::size_t kManySteps = 100;
  const std::size_t prefetching_steps = indices.size() > kManySteps ? indices.size() - 2 : 0;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const int index = indices[i];
    const Step& step = steps_[index];
    if (i < prefetching_steps) {
      const FixedArguments& next = steps_[indices[i + 1]].arguments;
      const Step& later = steps_[indices[i + 2]];
      __builtin_prefetch(next.inputs.data());
      __builtin_prefetch(next.outputs.data());
      __builtin_prefetch(&later);
      __builtin_prefetch(&later.arguments.inputs);
      __builtin_prefetch(&later.place);
    }
    const Kernel* kernel = kernels_[step.group].kernel.get();
    // The layers of a tiny model take no longer than the checks in run_step, so the usual step leaves them out.
    if (is_plain && kernel != nullptr && !environment_.is_cancelled.load(std::memory_order_relaxed)) {
      if (const Status status = kernel->run(step.arguments); !status.ok()) return within(step.place, status);
    } else {
      TREFOIL_TRY(run_step(stage, index, timing));
    }
  }
  return is_mixed ? twins_.end_stage(stage, buffers_) : Status();
}

Status Program::run(Timing* timing) {
  is_outdated_ = false;
  buffers_.map_arena();
  std::fill(is_observed_.begin(), is_observed_.end(), false);
  if (timing != nullptr) timing->milliseconds.assign(listed_nodes(), 0);
  if (const std::optional<Dim>& number = graph().run_number) {
    descriptors_.numbers.set(*number, static_cast<std::int64_t>((environment_.runs << 32) + environment_.iterations));
  }
  // A later stage may have made the arena smaller, and the app may have bound an output whose shape it cannot know.
  if (!is_observed_.empty()) TREFOIL_TRY(buffers_.allocate(0, descriptors_));
  for (int stage = 0; stage < static_cast<int>(stages_.size()); ++stage) {
    if (stage > 0) {
      TREFOIL_TRY(observe_elements(stage));
      TREFOIL_TRY(plan(stage));
    }
    TREFOIL_TRY(run_stage(stage, timing));
  }
  if (graph().is_unfinished) return outdated(invalid("the model's shapes could not be worked out from its values"));
  // The variables come last, and keep their shapes.
  const std::size_t outputs = graph().outputs.size() - graph().states.size();
  for (std::size_t i = 0; i < outputs; ++i) outputs_[i]->info = descriptors_[graph().outputs[i]];
  return {};
}

void Program::report(Seen& seen) {
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    const std::vector<ValueId>& outputs = graph().nodes[step].outputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const int index = schedule_.observation_of[outputs[i]];
      if (index < 0 || !is_observed_[index]) continue;
      const TensorInfo& info = steps_[step].call->output(i);
      std::vector<std::int64_t>& numbers = seen[graph().observations[index].key] = {static_cast<int>(info.data_type())};
      numbers.insert(numbers.end(), info.shape().begin(), info.shape().end());
    }
  }
  for (std::size_t index = 0; index < is_observed_.size(); ++index) {
    const Observation& observation = graph().observations[index];
    if (!is_observed_[index] || observation.kind != Observation::Kind::Elements) continue;
    std::vector<std::int64_t>& numbers = seen[observation.key] = {};
    for (const Dim variable : observation.dims) numbers.push_back(descriptors_.numbers(variable));
  }
}

Work Program::work(int step) const {
  const Node& node = graph().nodes[step];
  std::vector<const TensorInfo*> inputs;
  std::vector<TensorInfo> outputs;
  for (const ValueId id : node.inputs) inputs.push_back(id != kNoValue ? &descriptors_[id] : nullptr);
  for (const ValueId id : node.outputs) outputs.push_back(descriptors_[id]);
  const Span<const std::int64_t> sizes = kernels_.sizes(schedule_.group_of[step]);
  return work_of(sizes.empty() ? node.operation : with_sizes(node.operation, sizes), inputs, outputs);
}

std::size_t Program::listed_nodes() const {
  std::size_t count = 0;
  for (const Place& place : prepared_->placement) count = std::max(count, place.origin + 1);
  return count;
}

std::vector<Network::Node> Program::describe_nodes() const {
  std::vector<Network::Node> nodes(listed_nodes());
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    const Place& place = prepared_->placement[step];
    if (!place.is_listed) continue;
    const Node& node = graph().nodes[step];
    const GroupKernel& group = kernels_[schedule_.group_of[step]];
    std::string reason = group.reason_to_move != nullptr ? *group.reason_to_move : place.reason;
    std::string kernel = steps_[step].call != nullptr     ? "subgraph"
                         : schedule_.memory.is_free(step) ? "view"
                                                          : "not chosen yet";
    if (group.kernel != nullptr) {
      kernel = group.kernel->name();
      const std::string& fallback = group.kernel->fallback().reason;
      if (!fallback.empty()) reason = join({fallback, reason.empty() ? "" : "; ", reason});
    }
    Network::Node& listed = nodes[place.origin];
    if (place.cpu_share > 0 && place.side == Side::Cpu) {
      listed.kernel += " + " + kernel;  // The device's part has come before.
      continue;
    }
    listed = {graph().values[node.outputs[0]].name,
              node.operation.name(),
              group.side == Side::Cpu ? Backend::Cpu : environment_.context.backend(),
              kernel,
              reason,
              place.cpu_share};
  }
  return nodes;
}

}  // namespace trefoil::graph
