#include "codegen/layers.h"

#include <algorithm>

#include "graph/lifetimes.h"
#include "micro/kernels/walks.h"
#include "ops/weights.h"

namespace trefoil::codegen {
namespace {

bool is_half(Multiplier factor) { return factor.is_power_of_two() && factor.exponent == 0; }

// Whether the tuned addition can run the plan. If so, its factors are rewritten for scalar_add, which needs each to
// shift right.
bool tune(BinaryPlan& plan) {
  const auto suits = [](Multiplier factor) { return factor.exponent < 0 || is_half(factor); };
  const Loop::Offsets& strides = plan.loop.inner().strides;
  if (plan.type != DataType::QASYMM8_SIGNED || plan.kind != BinaryPlan::Kind::Add ||
      plan.negatives != BinaryPlan::Negatives::Keep || plan.loop.rank() > 1 || strides[0] != 1 || strides[1] != 1 ||
      plan.factor.exponent >= 0 || !suits(plan.input_factors[0]) || !suits(plan.input_factors[1])) {
    return false;
  }
  if (micro::adds_by_shifts(plan)) return true;
  for (Multiplier& factor : plan.input_factors) {
    // Multiplying by just under 1 leaves numbers of this size as they are.
    if (is_half(factor)) factor = {INT32_MAX, -1};
  }
  return true;
}

// The tuned kernels have 32-bit sums and biases.
bool needs_wide_sums(const graph::Graph& graph, const graph::Node& node, const ConvolutionPlan& plan) {
  if (!plan.is_deep()) return false;
  if (plan.bias_type == DataType::S64) return true;
  const Result<Memory> weights = graph.values[node.inputs[1]].contents();
  const Result<Memory> bias = node.inputs[2] != kNoValue ? graph.values[node.inputs[2]].contents() : Memory{};
  return !weights.ok() || !bias.ok() || !ops::sums_fit_32_bits(plan, weights->base.get(), bias->base.get());
}

void choose_method(const graph::Graph& graph, const Target& target, Layer& layer) {
  if (layer.plans.size() != 1) return;
  if (const auto* plan = std::get_if<ConvolutionPlan>(layer.plans.data())) {
    if (plan->input.type != DataType::QASYMM8_SIGNED || plan->transposed || !plan->constant_weights ||
        plan->weight_quantization.zero_point() != 0 || needs_wide_sums(graph, *layer.node, *plan)) {
      return;
    }
    const bool is_depthwise = plan->group_inputs == 1 && plan->group_outputs == 1 && plan->groups > 1;
    layer.method = is_depthwise ? Method::TunedDepthwise : Method::TunedConvolution;
    layer.scratch_bytes = is_depthwise ? micro::depthwise_scratch_bytes(*plan, target.pointer_bytes)
                                       : micro::convolution_scratch_bytes(*plan, target.layout);
  } else if (const auto* pool = std::get_if<PoolPlan>(layer.plans.data())) {
    if (pool->type == DataType::QASYMM8_SIGNED) layer.method = Method::TunedPool;
  } else if (auto* sum = std::get_if<BinaryPlan>(layer.plans.data())) {
    if (tune(*sum)) layer.method = Method::TunedAdd;
  }
}

// How many bytes before its input an output must start, so that no pixel is written over input that a later window
// still needs. Kernels go through the output in order, but may write `pixels_at_once` before they have read all of
// those windows.
template <class WindowPlan>
std::int64_t lead_of(const WindowPlan& plan, std::int64_t input_pixel_bytes, std::int64_t output_pixel_bytes,
                     std::int32_t pixels_at_once) {
  const std::int64_t image_pixels = std::int64_t{plan.y.input} * plan.x.input;
  std::int64_t pixel = std::int64_t{plan.batch} * plan.y.output * plan.x.output;
  std::int64_t needed = plan.batch * image_pixels;
  std::int64_t lead = 0;
  while (pixel-- > 0) {
    const auto x = static_cast<std::int32_t>(pixel % plan.x.output);
    const auto y = static_cast<std::int32_t>(pixel / plan.x.output % plan.y.output);
    needed = std::min(needed, pixel / plan.x.output / plan.y.output * image_pixels +
                                  std::int64_t{std::max(plan.y.source(y, 0), 0)} * plan.x.input +
                                  std::max(plan.x.source(x, 0), 0));
    lead = std::max(lead, (pixel + pixels_at_once) * output_pixel_bytes - needed * input_pixel_bytes);
  }
  return lead;
}

bool is_image(const TensorInfo& info) { return info.shape().rank() == 4 && info.shape()[0] == 1; }

void describe_elementwise(const LayerList& list, Layer& layer) {
  const TensorInfo& output = list.info(layer.node->outputs[0]);
  bool has_rows = is_image(output);
  for (std::size_t i = 0; i < layer.leads.size(); ++i) {
    const ValueId id = layer.node->inputs[i];
    if (id == kNoValue) continue;
    const Shape& shape = list.info(id).shape();
    if (may_share(layer.node->operation.binding(), list.info(id), output)) layer.leads[i] = 0;
    const bool is_same_for_each_row = shape.rank() < 3 || shape[shape.rank() - 3] == 1;
    has_rows = has_rows && (list.is_in_arena(id) ? shape == output.shape() : is_same_for_each_row);
  }
  if (has_rows) layer.rows = WindowAxis{output.shape()[1], output.shape()[1]};
  layer.is_elementwise = true;
}

template <class WindowPlan>
void describe_window(const LayerList& list, const WindowPlan& plan, std::int32_t inputs, std::int32_t outputs,
                     std::int32_t pixels_at_once, Layer& layer) {
  const std::vector<ValueId>& operands = layer.node->inputs;
  const TensorInfo& output = list.info(layer.node->outputs[0]);
  const auto size = static_cast<std::int64_t>(element_size(output.data_type()));
  if (std::any_of(operands.begin() + 1, operands.end(), [&](ValueId id) { return list.is_in_arena(id); })) return;
  layer.leads[0] = lead_of(plan, inputs * size, outputs * size, pixels_at_once);
  const bool slides = layer.node->operation.as<op::FullyConnected>() == nullptr;
  // An image with no rows, which is all padding, has no size of a row.
  if (slides && is_image(output) && list.is_in_arena(operands[0]) && plan.y.input > 0) layer.rows = plan.y;
}

void describe_memory(const LayerList& list, const Target& target, Layer& layer) {
  layer.leads.resize(layer.node->inputs.size());
  if (layer.plans.size() != 1) return;
  if (layer.node->operation.binding().sharing == Sharing::Elementwise) {
    describe_elementwise(list, layer);
  } else if (const auto* pool = std::get_if<PoolPlan>(layer.plans.data())) {
    describe_window(list, *pool, pool->channels, pool->channels, 1, layer);
  } else if (const auto* plan = std::get_if<ConvolutionPlan>(layer.plans.data());
             plan != nullptr && !plan->transposed) {
    describe_window(list, *plan, plan->input_channels(), plan->output_channels(),
                    layer.method == Method::TunedConvolution ? target.layout.pixels : 1, layer);
  }
}

// Lifetimes count nodes, and a view is a node but not a layer.
std::vector<std::ptrdiff_t> last_layers(const graph::Graph& graph, const std::vector<graph::Lifetime>& lifetimes) {
  std::vector<std::ptrdiff_t> layer_at;
  layer_at.reserve(graph.nodes.size() + 1);
  std::ptrdiff_t layer = -1;
  for (const graph::Node& node : graph.nodes) layer_at.push_back(graph::is_view(graph, node) ? layer : ++layer);
  layer_at.push_back(layer + 1);

  std::vector<std::ptrdiff_t> last;
  last.reserve(lifetimes.size());
  for (const graph::Lifetime& lifetime : lifetimes) last.push_back(lifetime.is_empty() ? -1 : layer_at[lifetime.last]);
  return last;
}

}  // namespace

std::optional<std::size_t> LayerList::state(ValueId id) const {
  const auto found = states.find(roots[id]);
  return found != states.end() ? std::optional(found->second) : std::nullopt;
}

LayerList make_layers(const graph::Graph& graph, const Target& target) {
  LayerList list{&graph, {}, graph::find_view_roots(graph), {}, {}};
  list.last_use =
      last_layers(graph, graph::extend_to_views(graph::find_lifetimes(graph, graph::InputMemory::Reused), list.roots));
  for (std::size_t i = 0; i < graph.states.size(); ++i) list.states.emplace(graph.states[i].current, i);
  for (const graph::Node& node : graph.nodes) {
    if (graph::is_view(graph, node)) continue;
    const Binding& binding = node.operation.binding();
    Layer& layer = list.layers.emplace_back();
    layer.node = &node;
    layer.plans = binding.lower(node.operation.parameters(), graph.input_infos(node), graph.output_infos(node));
    if (node.operation.as<op::Lambda>() != nullptr) layer.method = Method::Hook;
    choose_method(graph, target, layer);
    describe_memory(list, target, layer);
  }
  return list;
}

std::vector<Plan> row_plans(const LayerList& list, const Layer& layer) {
  const graph::Node& node = *layer.node;
  const auto one_row = [&](ValueId id) {
    const TensorInfo& info = list.info(id);
    Shape shape = info.shape();
    if (list.is_in_arena(id)) shape[1] = 1;
    return TensorInfo(shape, info.data_type(), info.quantization());
  };
  std::vector<TensorInfo> inputs(node.inputs.size());
  std::vector<const TensorInfo*> pointers(node.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) pointers[i] = &(inputs[i] = one_row(node.inputs[i]));
  }
  if (layer.method == Method::TunedAdd) {
    BinaryPlan plan = std::get<BinaryPlan>(layer.plans[0]);
    plan.loop = {};
    plan.loop.append(product(inputs[0].shape()), {1, 1, 0});
    return {plan};
  }
  return node.operation.binding().lower(node.operation.parameters(), pointers, {one_row(node.outputs[0])});
}

}  // namespace trefoil::codegen
