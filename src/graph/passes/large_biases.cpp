// Widens the biases that could make an 8-bit layer's 32-bit sums wrap.
//
//   before:  y = Convolution(x, w, bias as S32)
//
//   after:   y = Convolution(x, w, bias as S64)        whose sums have 64 bits
#include "graph/passes/large_biases.h"

#include <algorithm>

#include "backend/host_device.h"
#include "ops/weights.h"

namespace trefoil::graph {

bool bias_can_overflow(const Graph& graph, const Node& node) {
  if (node.inputs.size() != 3 || std::count(node.inputs.begin(), node.inputs.end(), kNoValue) > 0) return false;
  const Value& weights = graph.values[node.inputs[1]];
  const Value& bias = graph.values[node.inputs[2]];
  if (element_size(graph.values[node.inputs[0]].info.data_type()) != 1 || element_size(weights.info.data_type()) != 1 ||
      bias.info.data_type() != DataType::S32 || !weights.contents || !bias.contents) {
    return false;
  }
  // Whatever cannot be read here fails again, with its message, when the network is compiled.
  const Result<Memory> offsets = bias.contents();
  if (!offsets.ok()) return false;
  const Span numbers(offsets->address().as<const std::int32_t>(), bias.info.element_count());
  if (std::all_of(numbers.begin(), numbers.end(), [](std::int64_t number) { return std::abs(number) < 1 << 30; })) {
    return false;
  }
  const std::vector<Plan> plans = node.operation.lower(graph.input_infos(node), graph.output_infos(node));
  const auto* plan = std::get_if<ConvolutionPlan>(plans.data());
  if (plan == nullptr) return false;
  const Result<Memory> levels = weights.contents();
  return levels.ok() && !ops::sums_fit_32_bits(*plan, levels->base.get(), numbers.data());
}

void widen_large_biases(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (!bias_can_overflow(graph, node)) continue;
    Value wide = graph.values[node.inputs[2]];
    wide.info = {wide.info.shape(), DataType::S64};
    wide.contents = [narrow = wide.contents, count = wide.info.element_count()]() -> Result<Memory> {
      TREFOIL_LET(from, narrow());
      TREFOIL_LET(to, HostDevice::allocate_host(count * sizeof(std::int64_t)));
      std::copy_n(from.address().as<std::int32_t>(), count, to.address().as<std::int64_t>());
      return to;
    };
    node.inputs[2] = graph.add_value(std::move(wide));
  }
}

}  // namespace trefoil::graph
