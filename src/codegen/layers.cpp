#include "codegen/layers.h"

#include <algorithm>

#include "codegen/packing.h"
#include "graph/lifetimes.h"
#include "micro/kernels/recurrent.h"
#include "micro/kernels/walks.h"
#include "ops/weights.h"

namespace trefoil::codegen {
namespace {

// The quickest kernels have 32-bit sums and biases, and for int16 they round with one shift.
bool needs_wide_sums(const graph::Graph& graph, const graph::Node& node, const ConvolutionPlan& plan) {
  const bool is_int16 = plan.input.type == DataType::QSYMM16;
  if (plan.wide_sums() && largest_exponent(plan) > -2) return true;
  if (!is_int16 && !plan.is_deep()) return false;
  if (!is_int16 && plan.bias_type == DataType::S64) return true;
  const Result<Memory> weights = graph.values[node.inputs[1]].contents();
  const Result<Memory> bias = node.inputs[2] != kNoValue ? graph.values[node.inputs[2]].contents() : Memory{};
  if (!weights.ok() || !bias.ok()) return true;
  return is_int16 ? !int16_sums_fit(plan, {weights->base.get(), bias->base.get()})
                  : !ops::sums_fit_32_bits(plan, weights->base.get(), bias->base.get());
}

bool is_depthwise(const ConvolutionPlan& plan) {
  return plan.group_inputs == 1 && plan.group_outputs == 1 && plan.groups > 1;
}

bool has_tuned_type(const ConvolutionPlan& plan) {
  switch (plan.input.type) {
    case DataType::QASYMM8:
      return plan.weight_type == DataType::QASYMM8;
    case DataType::QASYMM8_SIGNED:
    case DataType::QSYMM16:
      return plan.weight_quantization.zero_point() == 0;
    case DataType::F32:
      // A group that is mostly filling would waste both time and flash.
      return plan.weight_type == DataType::F32 &&
             (is_depthwise(plan) || 2 * plan.group_outputs >= micro::kFloatLayout.channels);
    default:
      return false;
  }
}

void choose_convolution(const graph::Graph& graph, const Target& target, const ConvolutionPlan& plan, Layer& layer) {
  if (plan.transposed || !plan.constant_weights || !has_tuned_type(plan)) return;
  const bool is_wide = needs_wide_sums(graph, *layer.node, plan);
  if (is_wide && (plan.input.type != DataType::QSYMM16 || is_depthwise(plan))) return;
  const micro::Layout& layout = layout_of(target, plan);
  layer.method = is_depthwise(plan) ? Method::TunedDepthwise
                 : is_wide          ? Method::TunedWideConvolution
                                    : Method::TunedConvolution;
  layer.scratch_bytes = is_depthwise(plan) ? micro::depthwise_scratch_bytes(plan, layout, target.pointer_bytes)
                                           : micro::convolution_scratch_bytes(plan, layout);
  // An int8 model's scratch is too small to be worth ten times the instructions.
  layer.may_go_without_scratch = plan.input.type != DataType::QASYMM8_SIGNED;
}

// Inputs 1 to `constants` are the layer's matrices and its bias.
void choose_recurrent(const LayerList& list, DataType type, std::size_t constants, std::int32_t scratch_bytes,
                      Layer& layer) {
  for (std::size_t i = 1; i <= constants; ++i) {
    if (layer.node->inputs[i] != kNoValue && !list.is_constant(layer.node->inputs[i])) return;
  }
  if (type != DataType::QASYMM8_SIGNED) return;
  layer.method = Method::TunedRecurrent;
  layer.scratch_bytes = scratch_bytes;
  layer.may_go_without_scratch = true;
}

void choose_method(const LayerList& list, const Target& target, Layer& layer) {
  if (layer.plans.size() != 1) return;
  if (const auto* plan = std::get_if<ConvolutionPlan>(layer.plans.data())) {
    choose_convolution(*list.graph, target, *plan, layer);
  } else if (const auto* cell = std::get_if<RecurrentPlan>(layer.plans.data())) {
    choose_recurrent(list, cell->type, 3, micro::recurrent_scratch_bytes(target.layout, cell->depth, cell->units),
                     layer);
  } else if (const auto* svdf = std::get_if<SvdfPlan>(layer.plans.data())) {
    choose_recurrent(list, svdf->type, 1, micro::recurrent_scratch_bytes(target.layout, svdf->depth, 0), layer);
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
  layer.lead_for_scratch = std::min(*layer.leads[0], size * outputs * (pixels_at_once - 1));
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
                    layer.method == Method::TunedConvolution ? layout_of(target, *plan).pixels : 1, layer);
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

const micro::Layout& layout_of(const Target& target, const ConvolutionPlan& plan) {
  return micro::layout_for(target.layout, static_cast<std::int32_t>(element_size(plan.input.type)));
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
    choose_method(list, target, layer);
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
  return node.operation.lower(pointers, {one_row(node.outputs[0])});
}

}  // namespace trefoil::codegen
