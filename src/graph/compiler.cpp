// From a graph to a Program: kernels, the arena, weights, and the copies between devices.
#include <algorithm>

#include "core/error.h"
#include "cpu/cpu.h"
#include "graph/planning/memory_plan.h"
#include "graph/program.h"
#include "opencl/opencl.h"
#include "runtime/staging.h"
#include "runtime/tensor_state.h"

namespace trefoil::graph {
namespace {

// A step's addresses never change, so an OpenCL kernel gets them now and not on every run.
Status bind(const Device& device, Program::Step& step) {
  if (device.is_host()) return {};
  step.arguments.use = Arguments::Use::Bind;
  TREFOIL_TRY(step.kernel->run(step.arguments));
  step.arguments.use = Arguments::Use::RunBound;
  return {};
}

class Compiler {
 public:
  Compiler(const Context& context, const Graph& graph, Placement placement, WeightCache& cache,
           WeightCache shape_dependent)
      : context_(context), graph_(graph), placement_(std::move(placement)), cache_(cache), memory_(graph) {
    earlier_.plain.swap(cache.plain);
    earlier_.packed.swap(cache.packed);
    program_.device = Access::device(context);
    program_.shape_dependent = std::move(shape_dependent);
  }

  Result<Program> compile() && {
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) TREFOIL_TRY(within(place_of(i), add_step(i)));
    TREFOIL_TRY(allocate_arena());
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) TREFOIL_TRY(within(place_of(i), bind_step(i)));
    if (cpu_ != nullptr) add_transfers();
    for (const State& state : graph_.states) TREFOIL_TRY(add_state(state));
    TREFOIL_TRY(add_views(graph_.inputs, program_.inputs));
    TREFOIL_TRY(add_views(graph_.outputs, program_.outputs));
    return std::move(program_);
  }

 private:
  Device& device_on(Side side) const { return side == Side::Cpu ? *cpu_ : *program_.device; }
  Address arena_on(Side side) const {
    return side == Side::Cpu ? program_.cpu_arena.address() : address_of(program_.arena);
  }

  std::string place_of(std::size_t index) const {
    const Node& node = graph_.nodes[index];
    return join({node.operation.name(), " '", graph_.values[node.outputs[0]].name, "'"});
  }

  Status add_step(std::size_t index) {
    const Node& node = graph_.nodes[index];
    auto& [side, reason] = placement_[index];
    const Backend backend = side == Side::Cpu ? Backend::Cpu : context_.backend();
    const Binding& binding = node.operation.binding(backend);
    Program::Step& step = program_.steps.emplace_back(Program::Step{node.operation, nullptr});
    if (!memory_.is_free(index)) {
      if (side == Side::Cpu && cpu_ == nullptr) {
        TREFOIL_LET(cpu, opencl::cpu_beside(*program_.device, cpu::open_device));
        cpu_ = cpu;
      }
      TREFOIL_LET(kernel, make_kernel(binding, node.operation.parameters(), device_on(side), graph_.input_infos(node),
                                      graph_.output_infos(node), /*isolate_outputs=*/false));
      const Fallback& fallback = kernel->fallback();
      if (fallback.runs_on_host) {
        placement_[index] = {Side::Cpu, fallback.reason};
        program_.steps.pop_back();
        return add_step(index);
      }
      if (!fallback.reason.empty()) reason = join({fallback.reason, reason.empty() ? "" : "; ", reason});
      step.kernel = std::move(kernel);
    }
    program_.nodes.push_back({graph_.values[node.outputs[0]].name, node.operation.name(), backend,
                              step.kernel ? step.kernel->name() : "view", reason});
    return {};
  }

  Status check_total(std::uint64_t arena_bytes) const {
    std::uint64_t bytes = cpu_ != nullptr ? 2 * arena_bytes : arena_bytes;
    std::vector<bool> is_counted(graph_.values.size());
    for (std::size_t index = 0; index < graph_.nodes.size(); ++index) {
      const Kernel* kernel = program_.steps[index].kernel.get();
      if (kernel == nullptr) continue;
      bytes += kernel->workspace().persistent;
      const std::vector<ValueId>& inputs = graph_.nodes[index].inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const ValueId id = inputs[i];
        if (id == kNoValue || !graph_.values[id].contents || kernel->packs(i) || is_counted[id]) continue;
        is_counted[id] = true;
        bytes += graph_.values[id].info.byte_size();
      }
    }
    for (const State& state : graph_.states) bytes += graph_.values[state.current].info.byte_size();
    return Budget(graph_.budget).spend(bytes);
  }

  Status allocate_arena() {
    std::vector<std::size_t> temporary_bytes;
    for (const Program::Step& step : program_.steps) {
      temporary_bytes.push_back(step.kernel ? step.kernel->workspace().temporary : 0);
    }
    const std::uint64_t bytes = memory_.place(temporary_bytes);
    if (bytes > kMaxTensorBytes) {
      return failure(StatusCode::OutOfMemory, "the arena is too large", "it needs ", bytes, " bytes; the limit is ",
                     kMaxTensorBytes);
    }
    TREFOIL_TRY(check_total(bytes));
    program_.arena = Tensor(context_, TensorInfo({static_cast<std::int32_t>(bytes)}, DataType::U8));
    if (Access::state(program_.arena) == nullptr) return Status(detail::OutOfMemory{});
    Access::state(program_.arena)->storage->is_arena = true;
    if (cpu_ != nullptr) {
      TREFOIL_LET(twin, cpu_->allocate(bytes));
      program_.cpu_arena = twin;
    }
    return program_.arena.allocate();
  }

  Result<WeightCache::Entry> upload(Side side, const Contents& contents, std::size_t bytes) {
    TREFOIL_LET(host, contents());
    TREFOIL_LET(device, device_on(side).constant(host.base.get(), bytes));
    return WeightCache::Entry{device_on(side).is_host() ? host : Memory{}, device};
  }

  Result<WeightCache::Entry> upload(Side side, ValueId id) {
    return upload(side, graph_.values[id].contents, graph_.values[id].info.byte_size());
  }

  Result<Address> input_address(Side side, ValueId id) {
    const Value& value = graph_.values[id];
    if (!value.contents) return arena_on(side) + memory_.value_offset(id);
    WeightCache::Entry& entry = (value.depends_on_shapes ? program_.shape_dependent : cache_).plain[{side, id}];
    if (entry.device.base == nullptr && !value.depends_on_shapes) entry = earlier_.plain[{side, id}];
    if (entry.device.base == nullptr) {
      TREFOIL_LET(uploaded, upload(side, id));
      entry = uploaded;
    }
    return entry.device.address();
  }

  Result<Address> packed_weights(Side side, const Node& node, const Kernel& kernel) {
    std::vector<ValueId> key = node.outputs;
    bool depends_on_shapes = kernel.prepares_for_one_shape();
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !kernel.packs(i)) continue;
      key.push_back(node.inputs[i]);
      depends_on_shapes = depends_on_shapes || graph_.values[node.inputs[i]].depends_on_shapes;
    }
    Memory& packed = (depends_on_shapes ? program_.shape_dependent : cache_).packed[{key, kernel.name()}];
    if (packed.base == nullptr && !depends_on_shapes) packed = earlier_.packed[{key, kernel.name()}];
    if (packed.base != nullptr) return packed.address();

    TREFOIL_LET(persistent, device_on(side).allocate(kernel.workspace().persistent));
    FixedArguments arguments;
    arguments.persistent = persistent.address();
    arguments.inputs.resize(node.inputs.size());
    std::vector<WeightCache::Entry> sources;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !kernel.packs(i)) continue;
      TREFOIL_LET(source, upload(side, node.inputs[i]));
      arguments.inputs[i] = sources.emplace_back(source).device.address();
    }
    TREFOIL_TRY(kernel.prepare(arguments));
    packed = persistent;
    return packed.address();
  }

  Status bind_step(std::size_t index) {
    const Node& node = graph_.nodes[index];
    const Kernel* kernel = program_.steps[index].kernel.get();
    if (kernel == nullptr) return {};
    FixedArguments& arguments = program_.steps[index].arguments;
    arguments.layer = (program_.steps[index].place = place_of(index)).c_str();
    const Side side = placement_[index].side;
    const Address arena = arena_on(side);
    arguments.temporary = arena + memory_.temporary_offset(index);
    for (const ValueId id : node.outputs) arguments.outputs.push_back(arena + memory_.value_offset(id));
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      TREFOIL_LET(address,
                  node.inputs[i] == kNoValue || kernel->packs(i) ? Address{} : input_address(side, node.inputs[i]));
      arguments.inputs.push_back(address);
    }
    if (kernel->workspace().persistent > 0) {
      TREFOIL_LET(persistent, packed_weights(side, node, *kernel));
      arguments.persistent = persistent;
    }
    return bind(device_on(side), program_.steps[index]);
  }

  void add_transfers() {
    Residency residency;
    const auto read = [&](Side side, ValueId id, std::vector<Transfer>& transfers) {
      if (id == kNoValue || graph_.values[id].contents) return;
      residency.read(side, memory_.value_offset(id), graph_.values[id].info.byte_size(), transfers);
    };
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (memory_.is_free(i)) continue;
      const Side side = placement_[i].side;
      for (const ValueId id : graph_.nodes[i].inputs) read(side, id, program_.steps[i].transfers);
      for (const ValueId id : graph_.nodes[i].outputs) {
        residency.write(side, memory_.value_offset(id), graph_.values[id].info.byte_size());
      }
    }
    for (const ValueId id : graph_.outputs) read(Side::Home, id, program_.last_transfers);
    for (const State& state : graph_.states) read(Side::Home, state.next, program_.last_transfers);
  }

  Result<Program::Step> copy_step(Address from, Address to, std::size_t size) const {
    const TensorInfo bytes({static_cast<std::int32_t>(size)}, DataType::U8);
    const Operation copy(op::Reshape{});
    TREFOIL_LET(kernel, copy.binding(context_.backend()).make_map(*program_.device, ops::conversion(bytes, bytes)));
    Program::Step step{copy, std::move(kernel)};
    step.arguments.inputs = {from};
    step.arguments.outputs = {to};
    TREFOIL_TRY(bind(*program_.device, step));
    return step;
  }

  Status add_state(const State& state) {
    const std::size_t size = graph_.values[state.current].info.byte_size();
    if (size == 0) return {};
    const Address current = arena_on(Side::Home) + memory_.value_offset(state.current);
    TREFOIL_LET(initial, upload(Side::Home, state.initial, size));
    TREFOIL_LET(reset, copy_step(initial.device.address(), current, size));
    TREFOIL_LET(advance, copy_step(arena_on(Side::Home) + memory_.value_offset(state.next), current, size));
    program_.states.push_back({std::move(reset), std::move(advance), initial});
    return {};
  }

  Status add_views(const std::vector<ValueId>& ids, std::vector<Tensor>& views) {
    for (const ValueId id : ids) {
      const Value& value = graph_.values[id];
      TREFOIL_LET(view, program_.arena.view(value.info.as_constant(false), memory_.value_offset(id)));
      views.push_back(std::move(view));
    }
    return {};
  }

  const Context& context_;
  const Graph& graph_;
  Placement placement_;
  WeightCache& cache_;
  /// What the cache held before. Another shape may choose kernels that pack differently, and keeping each layout would
  /// multiply the weights, so only what is used again returns to the cache.
  WeightCache earlier_;
  MemoryPlan memory_;
  std::shared_ptr<Device> cpu_;  ///< null unless an OpenCL network has steps there
  Program program_;
};

}  // namespace

WeightCache WeightCache::kept_for(const Graph& graph) const {
  WeightCache empty;
  for (const Value& value : graph.values) {
    empty.values.emplace_back(value.name, value.contents && !value.depends_on_shapes ? value.info : TensorInfo());
  }
  return empty.values == values ? *this : empty;
}

Result<Program> Program::compile(const Context& context, const Graph& graph, const Placement& placement,
                                 WeightCache& cache, WeightCache shape_dependent) {
  return Compiler(context, graph, placement, cache, std::move(shape_dependent)).compile();
}

}  // namespace trefoil::graph
