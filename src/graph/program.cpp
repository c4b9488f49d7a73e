#include "graph/program.h"

#include <algorithm>

#include "core/error.h"
#include "graph/memory_plan.h"
#include "runtime/staging.h"
#include "runtime/tensor_state.h"

namespace trefoil::graph {
namespace {

class Compiler {
 public:
  Compiler(const Context& context, const Graph& graph, WeightCache& cache)
      : context_(context), device_(*Access::device(context)), graph_(graph), cache_(cache), memory_(graph) {}

  Result<Program> compile() && {
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) TREFOIL_TRY(within(place_of(i), add_step(i)));
    TREFOIL_TRY(allocate_arena());
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) TREFOIL_TRY(within(place_of(i), bind_step(i)));
    for (const State& state : graph_.states) TREFOIL_TRY(add_state(state));
    TREFOIL_TRY(add_views(graph_.inputs, program_.inputs));
    TREFOIL_TRY(add_views(graph_.outputs, program_.outputs));
    return std::move(program_);
  }

 private:
  std::string place_of(std::size_t index) const {
    const Node& node = graph_.nodes[index];
    return join({node.operation.binding().name, " '", graph_.values[node.outputs[0]].name, "'"});
  }

  Status add_step(std::size_t index) {
    const Node& node = graph_.nodes[index];
    const Binding& binding = node.operation.binding(device_.backend());
    Program::Step& step = program_.steps.emplace_back(Program::Step{node.operation, nullptr, {}});
    if (!memory_.is_free(index)) {
      TREFOIL_LET(kernel, make_kernel(binding, node.operation.parameters(), device_, graph_.input_infos(node),
                                      graph_.output_infos(node), /*isolate_outputs=*/false));
      step.kernel = std::move(kernel);
    }
    const bool leaves_device = !device_.is_host() && binding.stays_on_host;
    program_.nodes.push_back({graph_.values[node.outputs[0]].name, binding.name,
                              leaves_device ? Backend::Cpu : device_.backend(),
                              step.kernel ? step.kernel->name() : "view"});
    return {};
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
    program_.arena = Tensor(context_, TensorInfo({static_cast<std::int32_t>(bytes)}, DataType::U8));
    Access::state(program_.arena)->storage->is_arena = true;
    return program_.arena.allocate();
  }

  Result<WeightCache::Entry> upload(const Contents& contents, std::size_t bytes) {
    TREFOIL_LET(host, contents());
    TREFOIL_LET(device, device_.constant(host.base.get(), bytes));
    return WeightCache::Entry{device_.is_host() ? host : Memory{}, device};
  }

  Result<WeightCache::Entry> upload(ValueId id) {
    return upload(graph_.values[id].contents, graph_.values[id].info.byte_size());
  }

  Result<Address> input_address(ValueId id) {
    const Value& value = graph_.values[id];
    if (!value.contents) return address_of(program_.arena) + memory_.value_offset(id);
    auto& plain = (value.depends_on_shapes ? program_.shape_dependent : cache_).plain;
    if (plain.count(id) == 0) {
      TREFOIL_LET(entry, upload(id));
      plain[id] = entry;
    }
    return plain[id].device.address();
  }

  Result<Address> packed_weights(const Node& node, const Kernel& kernel) {
    std::vector<ValueId> key = node.outputs;
    bool depends_on_shapes = false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !kernel.packs(i)) continue;
      key.push_back(node.inputs[i]);
      depends_on_shapes = depends_on_shapes || graph_.values[node.inputs[i]].depends_on_shapes;
    }
    Memory& packed = (depends_on_shapes ? program_.shape_dependent : cache_).packed[{key, kernel.name()}];
    if (packed.base != nullptr) return packed.address();

    TREFOIL_LET(persistent, device_.allocate(kernel.workspace().persistent));
    FixedArguments arguments;
    arguments.persistent = persistent.address();
    arguments.inputs.resize(node.inputs.size());
    std::vector<WeightCache::Entry> sources;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !kernel.packs(i)) continue;
      TREFOIL_LET(source, upload(node.inputs[i]));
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
    const Address arena = address_of(program_.arena);
    arguments.temporary = arena + memory_.temporary_offset(index);
    for (const ValueId id : node.outputs) arguments.outputs.push_back(arena + memory_.value_offset(id));
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      TREFOIL_LET(address, node.inputs[i] == kNoValue || kernel->packs(i) ? Address{} : input_address(node.inputs[i]));
      arguments.inputs.push_back(address);
    }
    if (kernel->workspace().persistent > 0) {
      TREFOIL_LET(persistent, packed_weights(node, *kernel));
      arguments.persistent = persistent;
    }
    return {};
  }

  Status add_state(const State& state) {
    const std::size_t size = graph_.values[state.current].info.byte_size();
    if (size == 0) return {};
    const TensorInfo bytes({static_cast<std::int32_t>(size)}, DataType::U8);
    const Operation copy(op::Reshape{});
    TREFOIL_LET(kernel, copy.binding(device_.backend()).make_map(device_, ops::conversion(bytes, bytes)));
    TREFOIL_LET(initial, upload(state.initial, size));
    const Address arena = address_of(program_.arena);
    program_.states.push_back({std::move(kernel), arena + memory_.value_offset(state.current),
                               arena + memory_.value_offset(state.next), initial});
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
  Device& device_;
  const Graph& graph_;
  WeightCache& cache_;
  MemoryPlan memory_;
  Program program_;
};

}  // namespace

Result<Program> Program::compile(const Context& context, const Graph& graph, WeightCache& cache) {
  return Compiler(context, graph, cache).compile();
}

}  // namespace trefoil::graph
