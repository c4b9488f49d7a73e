// Training often leaves channels dead: their filter is all zeros, so they are constant, or the next layer's weights for
// them are. This removes them from a chain of layers, and adds what the constant ones gave to the last layer's bias.
//
//   before:  t = Convolution(x, w, b)                  or FullyConnected
//            u = DepthwiseConvolution(t, d, e)         any number of these, poolings, activations and reshapes
//            y = Convolution(u, v, c)                  or FullyConnected
//
//   after:   t = Convolution(x, w[live], b[live])
//            u = DepthwiseConvolution(t, d[..., live], e[live])
//            y = Convolution(u, v[..., live], c + v[..., constant] . u[constant])
//
// Integer sums do not depend on their order, so y has the same bytes. Floats are left alone: zero times infinity is
// NaN.
#include "graph/passes/dead_channels.h"

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "graph/dataflow.h"
#include "graph/signature.h"
#include "ops/checks.h"

namespace trefoil::graph {
namespace {

/// For each channel of a tensor, its one stored value, if it has only one.
using Constants = std::vector<std::optional<std::int32_t>>;
using Channels = std::vector<std::int32_t>;

bool is_8_bit(const TensorInfo& info) {
  return info.data_type() == DataType::QASYMM8 || info.data_type() == DataType::QASYMM8_SIGNED;
}

std::int32_t channels_of(const Graph& graph, ValueId id) { return ops::last_extent(graph.values[id].info.shape()); }

bool has_constant_weights(const Graph& graph, const Node& node) {
  return is_8_bit(graph.values[node.inputs[0]].info) && is_8_bit(graph.values[node.outputs[0]].info) &&
         graph.values[node.inputs[1]].contents && (node.inputs[2] == kNoValue || graph.values[node.inputs[2]].contents);
}

// Whether each of its outputs is a sum over all the channels of its input. With more channels, a convolution has
// groups.
bool mixes_channels(const Graph& graph, const Node& node) {
  return (node.operation.as<op::Convolution>() != nullptr || node.operation.as<op::FullyConnected>() != nullptr) &&
         has_constant_weights(graph, node) && !graph.values[node.inputs[0]].has_open_channels() &&
         channels_of(graph, node.inputs[1]) == channels_of(graph, node.inputs[0]);
}

// Whether each of its channels follows from the same channel of its input alone.
bool keeps_channels_apart(const Graph& graph, const Node& node) {
  const Operation& operation = node.operation;
  const bool is_known = operation.as<op::DepthwiseConvolution>() != nullptr
                            ? has_constant_weights(graph, node)
                            : operation.as<op::Pooling>() != nullptr || operation.as<Activation>() != nullptr ||
                                  operation.as<op::Reshape>() != nullptr;
  return is_known && node.sizes.empty() && graph.values[node.inputs[0]].info.shape().rank() > 0 &&
         channels_of(graph, node.inputs[0]) == channels_of(graph, node.outputs[0]);
}

/// The numbers of a layer with constant weights.
class Filters {
 public:
  static Result<Filters> read(const Graph& graph, const Node& node) {
    Filters filters;
    const Binding& binding = node.operation.binding();
    filters.plan = std::get<ConvolutionPlan>(
        binding.lower(node.operation.parameters(), graph.input_infos(node), graph.output_infos(node))[0]);
    TREFOIL_LET(weights, graph.values[node.inputs[1]].contents());
    TREFOIL_LET(bias, node.inputs[2] != kNoValue ? graph.values[node.inputs[2]].contents() : Memory());
    filters.weights_ = weights;
    filters.bias_ = bias;
    // Padding has the zero point, so a constant channel looks different to the windows that reach it.
    const auto is_padded = [](const WindowAxis& axis) {
      return axis.padding > 0 || !axis.contains(axis.source(axis.output - 1, axis.size - 1));
    };
    const ConvolutionPlan& plan = filters.plan;
    const bool differs_by_size = plan.taps() > 1 || plan.y.stride > 1 || plan.x.stride > 1;
    filters.meets_padding =
        is_padded(plan.y) || is_padded(plan.x) || (differs_by_size && !graph.values[node.inputs[0]].open_shape.empty());
    return filters;
  }

  /// Less its zero point.
  std::int32_t weight(std::int32_t output, std::int32_t tap, std::int32_t input) const {
    const std::uint8_t stored = row(output, tap)[input];
    return (plan.weight_type == DataType::QASYMM8 ? stored : static_cast<std::int8_t>(stored)) -
           plan.weight_quantization.zero_point();
  }
  std::int64_t bias(std::int32_t output) const {
    if (plan.bias_type == DataType::Unknown) return 0;
    const Address numbers = bias_.address();
    return plan.bias_type == DataType::S64 ? numbers.as<std::int64_t>()[output] : numbers.as<std::int32_t>()[output];
  }
  std::int32_t finish(std::int64_t sum, std::int32_t output) const {
    return plan.stage.finish(rescale_any(sum, plan.multiplier(output)));
  }

  /// Whether an output has only zeros at one tap.
  bool is_zero(std::int32_t output, std::int32_t tap) const {
    const std::uint8_t* first = row(output, tap);
    return weight(output, tap, 0) == 0 && std::memcmp(first, first + 1, plan.group_inputs - 1) == 0;
  }
  bool is_zero(std::int32_t output) const {
    std::int32_t tap = 0;
    while (tap < plan.taps() && is_zero(output, tap)) ++tap;
    return tap == plan.taps();
  }

  /// Those of the inputs whose weights are all zero.
  Channels unread(Channels inputs) const {
    for (std::int32_t output = 0; output < plan.group_outputs && !inputs.empty(); ++output) {
      for (std::int32_t tap = 0; tap < plan.taps(); ++tap) {
        if (is_zero(output, tap)) continue;
        const std::uint8_t* stored = row(output, tap);
        const auto zero = static_cast<std::uint8_t>(plan.weight_quantization.zero_point());
        std::size_t count = 0;
        for (const std::int32_t input : inputs) {
          if (stored[input] == zero) inputs[count++] = input;
        }
        inputs.resize(count);
      }
    }
    return inputs;
  }

  ConvolutionPlan plan;
  bool meets_padding = false;

 private:
  /// The inputs of a tap are neighbours, as the layers here have only one or else have them as their last axis.
  const std::uint8_t* row(std::int32_t output, std::int32_t tap) const {
    return weights_.address().as<std::uint8_t>() + output * plan.weight_strides.output + tap * plan.weight_strides.tap;
  }

  Memory weights_;
  Memory bias_;
};

// The one output of a depthwise filter on a constant channel, if it is the same whichever taps lie in the padding.
std::optional<std::int32_t> depthwise_constant(const Filters& filters, std::int32_t channel, std::int32_t input) {
  std::int64_t least = filters.bias(channel), most = least;
  for (std::int32_t tap = 0; tap < filters.plan.taps(); ++tap) {
    const std::int32_t term = (input - filters.plan.input.zero_point) * filters.weight(channel, tap, 0);
    least += filters.meets_padding ? std::min(term, 0) : term;
    most += filters.meets_padding ? std::max(term, 0) : term;
  }
  const std::int32_t output = filters.finish(least, channel);
  const bool fits = least == saturate(least) && most == saturate(most);
  return fits && (most == least || output == filters.finish(most, channel)) ? std::optional(output) : std::nullopt;
}

// Turns the constants of a node's input into those of its output.
Status follow_constants(const Graph& graph, const Node& node, Constants& constants) {
  if (!node.operation.has(ops::kHasWeights)) {
    const TensorInfo& input = graph.values[node.inputs[0]].info;
    const TensorInfo& output = graph.values[node.outputs[0]].info;
    const op::Pooling* pooling = node.operation.as<op::Pooling>();
    const bool is_kept = node.operation.as<op::Reshape>() != nullptr || pooling != nullptr;
    const OutputStage stage = ops::output_stage(output, pooling != nullptr ? pooling->activation : Activation());
    for (std::optional<std::int32_t>& constant : constants) {
      const bool is_known = constant && is_kept && input.quantization() == output.quantization();
      constant = is_known ? std::optional(stage.finish(*constant - stage.zero_point)) : std::nullopt;
    }
    return {};
  }
  TREFOIL_LET(filters, Filters::read(graph, node));
  for (std::int32_t c = 0; c < static_cast<std::int32_t>(constants.size()); ++c) {
    std::optional<std::int32_t>& constant = constants[c];
    if (filters.is_zero(c)) {
      constant = filters.finish(filters.bias(c), c);
    } else if (constant) {
      constant = depthwise_constant(filters, c, *constant);
    }
  }
  return {};
}

// A constant with only some places of its first or its last axis.
ValueId add_selection(Graph& graph, ValueId id, bool is_last_axis, bool has_scales, const Channels& kept) {
  Value value = graph.values[id];
  Shape shape = value.info.shape();
  const int axis = is_last_axis ? shape.rank() - 1 : 0;
  const std::size_t outer = product(shape, 0, axis), places = shape[axis];
  const std::size_t piece = value.info.byte_size() / outer / places;
  shape[axis] = static_cast<std::int32_t>(kept.size());
  QuantizationInfo quantization = value.info.quantization();
  if (has_scales && !quantization.channel_scales().empty()) {
    std::vector<float> scales(kept.size());
    for (std::size_t i = 0; i < kept.size(); ++i) scales[i] = quantization.channel_scales()[kept[i]];
    quantization = QuantizationInfo::per_channel(scales);
  }
  value.info = TensorInfo(shape, value.info.data_type(), quantization).as_constant();
  const Contents whole = value.contents;
  const auto read = [=]() -> Result<Memory> {
    TREFOIL_LET(from, whole());
    TREFOIL_LET(to, HostDevice::allocate_host(outer * kept.size() * piece));
    std::byte* next = to.address().as();
    for (std::size_t row = 0; row < outer; ++row) {
      const std::byte* source = from.address().as() + row * places * piece;
      // Most pieces are one byte, which a call would take far longer to copy.
      if (piece == 1) {
        for (const std::int32_t place : kept) *next++ = source[place];
      } else {
        for (const std::int32_t place : kept) next = std::copy_n(source + place * piece, piece, next);
      }
    }
    return to;
  };
  const auto identify = [=](std::string& key) {
    for (const std::size_t number : {outer, places, piece, kept.size()}) sign(key, number);
    key.append(reinterpret_cast<const char*>(kept.data()), kept.size() * sizeof kept[0]);
    whole.identify(key);
  };
  value.contents = Contents(read, identify);
  return graph.add_value(std::move(value));
}

void keep_outputs(Graph& graph, Node& node, const Channels& kept) {
  const auto count = static_cast<std::int32_t>(kept.size());
  if (node.operation.has(ops::kHasWeights)) {
    const bool is_depthwise = node.operation.as<op::DepthwiseConvolution>() != nullptr;
    node.inputs[1] = add_selection(graph, node.inputs[1], is_depthwise, /*has_scales=*/true, kept);
    if (node.inputs[2] != kNoValue) node.inputs[2] = add_selection(graph, node.inputs[2], true, true, kept);
  }
  Value& output = graph.values[node.outputs[0]];
  Shape shape = output.info.shape();
  const int last = shape.rank() - 1;
  shape[last] = count;
  output.info = TensorInfo(shape, output.info.data_type(), output.info.quantization());
  if (!output.open_shape.empty()) output.open_shape[last] = count;
  if (node.operation.as<op::Reshape>() != nullptr) node.operation = Operation(op::Reshape{shape});
}

// Adds to the layer's bias what the constants among the dropped channels gave.
Status fold_constants(Graph& graph, Node& node, const Filters& filters, const Constants& constants,
                      const Channels& dropped) {
  const ConvolutionPlan& plan = filters.plan;
  const DataType type = plan.bias_type == DataType::S64 ? DataType::S64 : DataType::S32;
  const TensorInfo info = TensorInfo({plan.group_outputs}, type).as_constant();
  TREFOIL_LET(bias, HostDevice::allocate_host(info.byte_size()));
  Channels biased;
  for (const std::int32_t c : dropped) {
    if (constants[c] && constants[c] != plan.input.zero_point) biased.push_back(c);
  }
  for (std::int32_t output = 0; output < plan.group_outputs; ++output) {
    std::int64_t sum = filters.bias(output);
    for (std::int32_t tap = 0; tap < plan.taps(); ++tap) {
      if (filters.is_zero(output, tap)) continue;
      for (const std::int32_t c : biased)
        sum += (*constants[c] - plan.input.zero_point) * filters.weight(output, tap, c);
    }
    // It is part of a sum that could not overflow.
    store_element(type, bias.base.get(), output, sum);
  }
  node.inputs[2] = graph.add_value({graph.values[node.outputs[0]].name, info, contents_in(bias)});
  return {};
}

// Says whether it dropped any of the channels that `last` reads.
Result<bool> drop_before(Graph& graph, const Dataflow& flow, Node& last, std::int32_t lanes) {
  std::vector<Node*> chain;
  for (Node* node = &last; chain.empty() || !mixes_channels(graph, *node);) {
    const Value& value = graph.values[node->inputs[0]];
    node = flow.private_producer(node->inputs[0]);
    if (node == nullptr || value.has_open_channels() || value.info.element_count() == 0) return false;
    if (!mixes_channels(graph, *node) && !keeps_channels_apart(graph, *node)) return false;
    if (node->operation.as<op::Reshape>() != nullptr && !value.open_shape.empty()) return false;
    chain.push_back(node);
  }
  const std::int32_t channels = channels_of(graph, last.inputs[0]);
  if (channels <= lanes) return false;
  Constants constants(channels);
  for (auto node = chain.rbegin(); node != chain.rend(); ++node)
    TREFOIL_TRY(follow_constants(graph, **node, constants));

  TREFOIL_LET(filters, Filters::read(graph, last));
  if (filters.plan.is_deep()) return false;
  const auto folds = [&](std::int32_t c) {
    return constants[c] && (!filters.meets_padding || constants[c] == filters.plan.input.zero_point);
  };
  Channels varying, kept, dropped;
  for (std::int32_t c = 0; c < channels; ++c) {
    if (!folds(c)) varying.push_back(c);
  }
  const Channels unread = filters.unread(std::move(varying));
  auto next_unread = unread.begin();
  for (std::int32_t c = 0; c < channels; ++c) {
    const bool is_unread = next_unread != unread.end() && *next_unread == c;
    if (is_unread) ++next_unread;
    (is_unread || folds(c) ? dropped : kept).push_back(c);
  }
  for (; !dropped.empty() && (kept.empty() || kept.size() % lanes != 0); dropped.pop_back())
    kept.push_back(dropped.back());
  if (dropped.empty()) return false;

  TREFOIL_TRY(fold_constants(graph, last, filters, constants, dropped));
  last.inputs[1] = add_selection(graph, last.inputs[1], /*is_last_axis=*/true, /*has_scales=*/false, kept);
  for (Node* node : chain) keep_outputs(graph, *node, kept);
  return true;
}

}  // namespace

// A layer that loses outputs may stop needing some inputs, so the first sweep goes backwards. One that loses inputs may
// be left with filters of zeros, which a second sweep, forwards, finds.
Status drop_dead_channels(Graph& graph, std::int32_t lanes) {
  const Dataflow flow(graph);
  const std::size_t count = graph.nodes.size();
  bool has_dropped = false;
  for (std::size_t i = 0; i < count || (has_dropped && i < 2 * count); ++i) {
    Node& node = graph.nodes[i < count ? count - 1 - i : i - count];
    if (!mixes_channels(graph, node)) continue;
    TREFOIL_LET(drops, drop_before(graph, flow, node, lanes));
    has_dropped |= drops;
  }
  return {};
}

}  // namespace trefoil::graph
