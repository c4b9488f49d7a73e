#include "codegen/estimate.h"

#include "core/types.h"
#include "graph/work.h"

namespace trefoil::codegen {
namespace {

/// Instructions of the tuned kernels, fitted to the counts of whole models in docs/performance.md.
struct Rates {
  double product;            ///< for each 8-bit multiply-add
  double depthwise_product;  ///< likewise
  double float_product;      ///< which is a call of the C library on a core with no FPU
  double element;            ///< for each result, and for each step of a layer without weights
};

// In the order of kTargets.
constexpr Rates kRates[] = {{3, 7, 110, 25}, {3.6, 8, 130, 40}, {1.15, 2.6, 2, 13}, {0.18, 1, 0.65, 5}};
static_assert(std::size(kRates) == std::size(kTargets));
constexpr double kReferenceStep = 18;

}  // namespace

std::int64_t estimate_instructions(const graph::Graph& graph, const graph::Node& node, const Target& target,
                                   bool is_tuned) {
  const Rates& rates = kRates[&target - kTargets];
  const graph::Work work = graph::work_of(graph, node);
  const TensorInfo& output = graph.values[node.outputs[0]].info;
  const bool is_real = is_float(output.data_type());
  if (!is_tuned) {
    const double step =
        node.operation.has(ops::kMoves) || !is_real ? kReferenceStep : std::max(kReferenceStep, rates.float_product);
    return static_cast<std::int64_t>(step * work.steps);
  }
  if (work.multiply_adds == 0) return static_cast<std::int64_t>(rates.element * work.steps);
  const double integer_product =
      node.operation.as<op::DepthwiseConvolution>() != nullptr ? rates.depthwise_product : rates.product;
  const double product = is_real ? std::max(rates.float_product, integer_product) : integer_product;
  return static_cast<std::int64_t>(product * work.multiply_adds +
                                   rates.element * static_cast<double>(output.element_count()));
}

}  // namespace trefoil::codegen
