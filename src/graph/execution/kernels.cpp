#include "graph/execution/kernels.h"

#include <algorithm>

#include "backend/pages.h"
#include "cpu/cpu.h"
#include "cpu/low_bit_dense.h"
#include "graph/control_flow.h"
#include "graph/passes/append_in_place.h"
#include "graph/shapes/inference.h"
#include "graph/signature.h"
#include "opencl/opencl.h"
#include "ops/general.h"
#include "ops/transformer.h"
#include "runtime/composite_kernels.h"
#include "runtime/staging.h"

namespace trefoil::graph {
namespace {

bool is_for_any_shape(const Kernel& kernel) { return !kernel.packing().empty() && !kernel.prepares_for_one_shape(); }

bool read_alike(const Kernel& a, const Kernel& b) {
  if (a.workspace().persistent == 0 && b.workspace().persistent == 0) return true;
  return is_for_any_shape(a) && is_for_any_shape(b) && a.packing() == b.packing();
}

// Whether the operator can read a state that grows in place without a dense copy. See Binding::lower.
bool takes_strides(const Operation& operation, Inputs inputs) {
  if (operation.as<ops::Attention>() != nullptr) {
    const auto has_dense_rows = [](const TensorInfo* info) { return info == nullptr || info->strides()[3] == 1; };
    return std::all_of(inputs.begin(), inputs.end(), has_dense_rows);
  }
  if (operation.as<op::MatMul>() == nullptr) {
    return operation.as<op::Permute>() != nullptr || operation.as<op::StridedSlice>() != nullptr ||
           operation.as<ops::Broadcast>() != nullptr || operation.as<op::Concatenate>() != nullptr;
  }
  const Shape& b = inputs[1]->shape();
  const Dims strides = inputs[1]->strides();
  return inputs[0]->is_dense() && strides[b.rank() - 1] == 1 && strides[b.rank() - 2] == b[b.rank() - 1];
}

// The first input is in its place already.
Result<KernelPointer> make_append(const Binding& binding, const void* op, Device& device, Inputs inputs,
                                  Outputs outputs) {
  std::vector<KernelPointer> copies;
  for (const Plan& plan : binding.lower(op, inputs, outputs)) {
    const MapPlan* copy = std::get_if<MapPlan>(&plan);
    if (copy->source == 0) continue;
    TREFOIL_LET(kernel, binding.make_map(device, *copy));
    copies.push_back(std::move(kernel));
  }
  return sequence_kernel(std::move(copies));
}

// On the host, the contents are the constant.
Result<Memory> upload(Device& device, const Value& constant) {
  TREFOIL_LET(host, constant.contents());
  return device.is_host() ? host : device.constant(host.base.get(), constant.info.byte_size());
}

bool fills_host_memory(const Device& device, const Kernel& kernel) {
  return device.is_host() && kernel.without_staging().fills_persistent();
}

Result<Memory> pack(Device& device, Slab& slab, const Kernel& kernel, const Graph& graph, const Node& node) {
  const std::size_t bytes = kernel.workspace().persistent;
  TREFOIL_LET(packed, fills_host_memory(device, kernel) ? slab.take(bytes) : device.allocate(bytes));
  if (fills_host_memory(device, kernel)) populate(packed);
  FixedArguments arguments;
  arguments.persistent = packed.address();
  arguments.inputs.resize(node.inputs.size());
  std::vector<Memory> sources;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue || !kernel.packs(i)) continue;
    TREFOIL_LET(source, upload(device, graph.values[node.inputs[i]]));
    arguments.inputs[i] = sources.emplace_back(source).address();
  }
  TREFOIL_TRY(kernel.prepare(arguments));
  return packed;
}

// They decide how many groups a convolution has, and so how its weights are packed.
std::int32_t image_channels(const TensorInfo& input) { return input.shape().rank() == 4 ? input.shape()[3] : 0; }

bool has_weights(const Node& node) {
  return node.operation.has(ops::kHasWeights) || node.operation.as<ops::FusedLayer>() != nullptr;
}

// All that `prepare` may depend on.
std::string packing_key(const Kernel& kernel, const Graph& graph, const Node& node, const Descriptors& descriptors) {
  const bool is_lasting = is_for_any_shape(kernel);
  std::string key = is_lasting ? kernel.packing() : kernel.name();
  sign(key, kernel.workspace().persistent);
  sign(key, node.operation);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    sign(key, id != kNoValue);
    if (id == kNoValue) continue;
    sign_elements(key, descriptors[id]);
    if (kernel.packs(i) || !is_lasting) sign(key, descriptors[id].shape());
    if (kernel.packs(i)) graph.values[id].contents.identify(key);
  }
  sign(key, image_channels(descriptors[node.inputs[0]]));
  for (const ValueId id : node.outputs) sign_elements(key, descriptors[id]);
  return key;
}

}  // namespace

std::string place_of(const Graph& graph, const Node& node) {
  return join({node.operation.name(), " '", graph.values[node.outputs[0]].name, "'"});
}

Kernels::Kernels(Environment& environment, const Graph& graph, const Schedule& schedule, const Placement& placement)
    : environment_(&environment),
      graph_(&graph),
      schedule_(&schedule),
      placement_(&placement),
      tied_tables_(std::make_shared<std::vector<TiedTable>>(find_tied_tables(environment.device(), graph, schedule))),
      groups_(schedule.groups.size()),
      sizes_(schedule.size_count) {
  for (const TiedTable& table : *tied_tables_) groups_[table.group].tied_table = &table;
}

Span<const std::int64_t> Kernels::sizes(int group) const {
  return {sizes_.data() + schedule_->groups[group].first_size, first_node(group).sizes.size()};
}

bool Kernels::has_nodes_on_cpu(const Schedule::Stage& stage) const {
  return std::any_of(groups_.begin() + stage.first_group, groups_.begin() + stage.end_group,
                     [](const GroupKernel& group) { return group.side == Side::Cpu && group.kernel != nullptr; });
}

Result<bool> Kernels::reshape(int group, Descriptors& descriptors) {
  const Node& node = first_node(group);
  GroupKernel& state = groups_[group];
  std::int64_t* size = sizes_.data() + schedule_->groups[group].first_size;
  for (const Dim dim : node.sizes) {
    if (std::exchange(*size++, descriptors.numbers(dim)) != descriptors.numbers(dim)) state.version = 0;
  }
  // An output with variables of its own is described by the operator, and follows from the inputs.
  std::uint64_t version = 1;
  for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) {
      if (id == kNoValue || (ids == &node.outputs && schedule_->new_axes[id] != 0)) continue;
      TREFOIL_TRY(descriptors.update(id));
      version += descriptors.version(id);
    }
  }
  if (version == state.version) return false;
  state.version = 0;
  if (node.operation.as<Call>() == nullptr) {
    TREFOIL_LET(layer, infer(group, descriptors));
    TREFOIL_TRY(choose_kernel(group, layer));
  }
  state.version = version;
  return true;
}

// The operator's own `infer` has the last word. It refuses shapes that do not fit, and checks the symbolic ones.
Result<Kernels::Layer> Kernels::infer(int group, Descriptors& descriptors) const {
  const Node& node = first_node(group);
  Layer layer{node.sizes.empty() ? node.operation : with_sizes(node.operation, sizes(group)), {}, {}};
  layer.inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) layer.inputs.push_back(id != kNoValue ? &descriptors[id] : nullptr);
  for (const ValueId id : node.outputs) {
    const TensorInfo& known = descriptors[id];
    layer.outputs.push_back(schedule_->new_axes[id] != 0 ? TensorInfo(known.data_type(), known.quantization()) : known);
  }
  const auto is_open = [&](ValueId id) { return id != kNoValue && !graph_->values[id].open_shape.empty(); };
  if (node.sizes.empty() && std::none_of(node.inputs.begin(), node.inputs.end(), is_open)) return layer;
  TREFOIL_TRY(node.operation.binding().infer(layer.operation.parameters(), layer.inputs, layer.outputs));
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (schedule_->new_axes[node.outputs[i]] != 0) TREFOIL_TRY(descriptors.take(node.outputs[i], layer.outputs[i]));
  }
  return layer;
}

Status Kernels::choose_kernel(int group, const Layer& layer) {
  const int step = schedule_->groups[group].nodes[0];
  const Node& node = graph_->nodes[step];
  GroupKernel& state = groups_[group];
  Side side = (*placement_)[step].side;
  if (schedule_->memory.is_free(step)) {
    state.side = side;
    state.needs_weights = false;
    return {};
  }
  if (state.reader == nullptr) {
    state.reader = make_for_usual_shapes(node, layer, side);
    state.side = side;
  }
  const auto make_on = [&](Side own) {
    if (state.tied_table != nullptr && layer.outputs[0].element_count() > 0) {
      return cpu::gather_from(state.tied_table->kernel,
                              ops::lower(*layer.operation.as<ops::Gather>(), layer.inputs, layer.outputs[0]));
    }
    return make(node, layer, own, own == state.side ? state.reader.get() : nullptr);
  };
  Result<KernelPointer> kernel = make_on(side);
  state.reason_to_move = nullptr;
  if (kernel.ok() && (*kernel)->fallback().runs_on_host) {
    state.reason_to_move = std::make_shared<std::string>((*kernel)->fallback().reason);
    kernel = make_on(side = Side::Cpu);
  }
  TREFOIL_TRY(kernel.status());
  state.kernel = *std::move(kernel);
  if (state.reader != nullptr && node.outputs.size() == 1 && layer.outputs[0].element_count() == 0 &&
      node.operation.as<op::Lambda>() == nullptr && side == state.side) {
    return {};
  }
  state.needs_weights |= state.reader == nullptr || side != state.side || !read_alike(*state.reader, *state.kernel);
  const std::int32_t channels = has_weights(node) ? image_channels(*layer.inputs[0]) : 0;
  state.needs_weights |= std::exchange(state.channels, channels) != channels;
  state.reader = state.kernel;
  state.side = side;
  return {};
}

Result<KernelPointer> Kernels::make(const Node& node, const Layer& layer, Side side, const Kernel* earlier) {
  if (side == Side::Cpu && cpu_ == nullptr) {
    TREFOIL_LET(cpu, opencl::cpu_beside(environment_->device(), cpu::open_device));
    cpu_ = cpu;
  }
  Device& device = device_on(side);
  const Binding& binding = layer.operation.binding(device.backend());
  const void* op = layer.operation.parameters();
  if (is_append(*graph_, node)) return make_append(binding, op, device, layer.inputs, layer.outputs);
  const auto is_strided = [&](ValueId id) { return id != kNoValue && !graph_->values[id].strides.empty(); };
  if (std::any_of(node.inputs.begin(), node.inputs.end(), is_strided) && takes_strides(layer.operation, layer.inputs)) {
    Result<KernelPointer> direct = binding.make(op, device, layer.inputs, layer.outputs, nullptr);
    // Halves may need staging as floats, and a kernel on mapped memory takes only dense tensors.
    if (direct.ok() && !(*direct)->fallback().runs_on_host) return direct;
  }
  return make_kernel(binding, op, device, layer.inputs, layer.outputs, /*isolate_outputs=*/false, earlier);
}

// Weights are packed once, so the layout has to suit the shapes to come and not only the first. That is often a single
// token, for which a matrix-vector kernel would win and then be slow on every prompt. So a layer with open extents
// takes the layout that it would choose for a sentence or a picture of ordinary size. Null if it has no such choice.
KernelPointer Kernels::make_for_usual_shapes(const Node& node, Layer layer, Side side) {
  const SymbolicShape& symbolic = graph_->values[node.inputs[0]].open_shape;
  if (symbolic.empty() || !has_weights(node) || !layer.inputs[1]->is_constant() ||
      (side == Side::Home && !environment_->device().is_host()))
    return nullptr;
  constexpr std::int64_t kUsualSide = 256, kLeastSide = 4, kUsualRows = 48;
  SymbolValues usual(*graph_->symbols);
  usual.set_all(kUsualSide);
  Shape shape = layer.inputs[0]->shape();
  bool has_rows = false;
  for (int axis = shape.rank() - 2; axis >= 0; --axis) {
    if (symbolic[axis].is_fixed()) continue;
    const bool is_side = shape.rank() == 4 && axis > 0;
    const std::int64_t rows = has_rows || shape.rank() == 4 ? 1 : kUsualRows;
    // A signal whose length the model works out, as in speech synthesis, is long in every layer.
    const std::int64_t least =
        is_side && symbolic[3 - axis] == 1 && symbolic[axis].depends_on_data() ? kUsualSide : kLeastSide;
    shape[axis] = static_cast<std::int32_t>(is_side ? std::clamp(usual(symbolic[axis]), least, kUsualSide) : rows);
    has_rows = true;
  }
  const TensorInfo input(shape, layer.inputs[0]->data_type(), layer.inputs[0]->quantization());
  layer.inputs[0] = &input;
  layer.outputs[0] = TensorInfo(layer.outputs[0].data_type(), layer.outputs[0].quantization());
  if (!node.operation.binding().infer(layer.operation.parameters(), layer.inputs, layer.outputs).ok()) return nullptr;
  Result<KernelPointer> kernel = make(node, layer, side, nullptr);
  return kernel.ok() && is_for_any_shape(**kernel) ? *std::move(kernel) : nullptr;
}

void Kernels::order_weights(int step, const Descriptors& descriptors, NodeWeights& weights,
                            std::vector<WeightCache::Order>& orders) const {
  const Graph& graph = *graph_;
  const GroupKernel& group = groups_[schedule_->group_of[step]];
  // A gather from a tied table asks for what the table's layer does, and so the cache gives both the same memory.
  const TiedTable* tied = group.tied_table;
  const Node& node = tied != nullptr ? *tied->layer : graph.nodes[step];
  const Kernel* kernel = (tied != nullptr ? tied->kernel : group.reader).get();
  Device& device = device_on(group.side);
  const auto order = [&](std::string key, std::size_t bytes, auto make_memory, Memory& destination) {
    sign(key, group.side);
    const auto named = [&graph, &node, make_memory](Slab& slab) -> Result<Memory> {
      Result<Memory> memory = make_memory(slab);
      return memory.ok() ? memory : within(place_of(graph, node), memory.status());
    };
    orders.push_back({std::move(key), bytes, named, &destination});
  };
  weights.inputs.resize(node.inputs.size());
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue || (kernel != nullptr && kernel->packs(i))) continue;
    const Value& value = graph.values[node.inputs[i]];
    if (!value.contents) continue;
    std::string key;
    value.contents.identify(key);
    sign(key, value.info.byte_size());
    order(
        std::move(key), value.info.byte_size(), [&device, &value](Slab& /*slab*/) { return upload(device, value); },
        weights.inputs[i]);
  }
  if (kernel == nullptr || kernel->workspace().persistent == 0) return;
  order(
      packing_key(*kernel, graph, node, descriptors), kernel->workspace().persistent,
      [&device, kernel, &graph, &node](Slab& slab) { return pack(device, slab, *kernel, graph, node); },
      weights.packed);
  orders.back().takes_from_slab = fills_host_memory(device, *kernel);
}

Status Kernels::fetch_weights(const Schedule::Stage& stage, const Descriptors& descriptors, std::uint64_t more_bytes) {
  std::vector<std::pair<int, std::shared_ptr<std::vector<NodeWeights>>>> fetched;
  std::vector<WeightCache::Order> orders;
  for (int group = stage.first_group; group < stage.end_group; ++group) {
    if (!groups_[group].needs_weights) continue;
    const std::vector<int>& nodes = schedule_->groups[group].nodes;
    std::vector<NodeWeights>& weights =
        *fetched.emplace_back(group, std::make_shared<std::vector<NodeWeights>>(nodes.size())).second;
    for (std::size_t i = 0; i < nodes.size(); ++i) order_weights(nodes[i], descriptors, weights[i], orders);
  }
  if (fetched.empty()) return {};
  const auto admit = [&](std::uint64_t bytes) { return environment_->check_room(bytes + more_bytes); };
  TREFOIL_TRY(environment_->weights->fetch(std::move(orders), admit));
  for (auto& [group, weights] : fetched) {
    groups_[group].weights = std::move(weights);
    groups_[group].needs_weights = false;
  }
  return {};
}

}  // namespace trefoil::graph
