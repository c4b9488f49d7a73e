// A group of a few channels fills little of a vector, and costs as much to feed and to finish as a wide one. Several
// neighbouring groups are the same as one whose weights are zeros outside the blocks along the diagonal.
//
//   before:  y = Convolution(x, w)    w: {8, h, w, 2}, four groups       after:  w: {8, h, w, 8}, one group
//
// Floats are left alone, because a zero times an infinity would spoil the results of the other groups.
#include "graph/passes/merge_groups.h"

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "core/build_options.h"
#include "cpu/convolution.h"

namespace trefoil::graph {
namespace {

bool has_fixed_integer_groups(const Value& image, const Value& weights) {
  // Small groups have few weights, and this keeps the merged ones far below any limit.
  constexpr std::size_t kMostBytes = 1 << 20;
  if (!weights.contents || is_float(image.info.data_type()) || element_size(weights.info.data_type()) != 1)
    return false;
  if (weights.info.byte_size() == 0 || weights.info.byte_size() > kMostBytes) return false;
  // The number of groups follows from the image's channels.
  return !image.has_open_channels() && weights.info.shape()[3] != image.info.shape()[3];
}

/// How many groups to make one of.
std::int32_t cheapest_merger(Device& cpu, const ConvolutionPlan& plan) {
  // No vector has more sums than this.
  constexpr std::int32_t kMostChannels = 16;
  std::int32_t best = 1;
  double least = cpu::convolution_cycles(cpu, plan);
  for (std::int32_t count = 2; count <= kMostChannels / plan.group_outputs; ++count) {
    if (plan.groups % count != 0) continue;
    ConvolutionPlan merged = plan;
    merged.groups /= count;
    merged.group_inputs *= count;
    merged.group_outputs *= count;
    if (merged.is_deep()) break;
    const double cycles = cpu::convolution_cycles(cpu, merged);
    if (cycles < least) {
      least = cycles;
      best = count;
    }
  }
  return best;
}

Value block_diagonal(Value weights, const ConvolutionPlan& plan, std::size_t count) {
  const std::size_t outputs = plan.output_channels(), group_outputs = plan.group_outputs;
  const std::size_t taps = plan.taps(), inputs = plan.group_inputs;
  const std::int32_t zero_point = plan.weight_quantization.zero_point();
  const Contents blocks = weights.contents;
  const auto read = [=]() -> Result<Memory> {
    const std::size_t bytes = outputs * taps * count * inputs;
    TREFOIL_LET(from, blocks());
    TREFOIL_LET(to, HostDevice::allocate_host(bytes));
    std::memset(to.address().as(), zero_point, bytes);
    for (std::size_t row = 0; row < outputs * taps; ++row) {
      const std::size_t block = row / taps / group_outputs % count;
      std::copy_n(from.address().as() + row * inputs, inputs, to.address().as() + (row * count + block) * inputs);
    }
    return to;
  };
  const std::string tag = join({"diagonal ", count, " ", group_outputs, " ", taps, " ", inputs, " ", zero_point, " "});
  weights.contents = Contents(read, [blocks, tag](std::string& key) { blocks.identify(key += tag); });
  Shape shape = weights.info.shape();
  shape[3] *= static_cast<std::int32_t>(count);
  weights.info = TensorInfo(shape, weights.info.data_type(), weights.info.quantization()).as_constant();
  return weights;
}

}  // namespace

void merge_groups(Graph& graph, Device& cpu) {
  if constexpr (!is_built("Convolution")) return;
  for (Node& node : graph.nodes) {
    if (node.operation.as<op::Convolution>() == nullptr) continue;
    const Value& weights = graph.values[node.inputs[1]];
    if (!has_fixed_integer_groups(graph.values[node.inputs[0]], weights)) continue;
    const std::vector<Plan> plans = node.operation.lower(graph.input_infos(node), graph.output_infos(node));
    const auto* plan = std::get_if<ConvolutionPlan>(plans.data());
    const std::int32_t count = plan != nullptr ? cheapest_merger(cpu, *plan) : 1;
    if (count > 1) node.inputs[1] = graph.add_value(block_diagonal(weights, *plan, count));
  }
}

}  // namespace trefoil::graph
