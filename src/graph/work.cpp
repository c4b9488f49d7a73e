#include "graph/work.h"

#include <cmath>

namespace trefoil::graph {
namespace {

void add_work(const Plan& plan, double outputs, Work& work) {
  if (const auto* layer = std::get_if<ConvolutionPlan>(&plan)) {
    const double each = 1.0 * layer->taps() * layer->group_inputs;
    const double sources = 1.0 * layer->batch * layer->y.input * layer->x.input * layer->output_channels();
    work.multiply_adds += each * (layer->transposed ? sources : outputs);
    work.steps += each * outputs;
  } else if (const auto* matmul = std::get_if<MatMulPlan>(&plan)) {
    work.multiply_adds += outputs * matmul->product.group_inputs;
  } else if (const auto* dense = std::get_if<LowBitDensePlan>(&plan)) {
    work.multiply_adds += outputs * dense->depth;
  } else if (const auto* attention = std::get_if<AttentionPlan>(&plan)) {
    work.multiply_adds +=
        outputs / attention->value_depth * attention->keys * (1.0 * attention->depth + attention->value_depth);
  } else if (const auto* linear = std::get_if<LinearAttentionPlan>(&plan)) {
    const double passes = (linear->has_delta_rule ? 2.0 : 1.0) * linear->heads / linear->output_heads() + 1;
    work.multiply_adds += outputs * linear->key_depth * passes;
  } else if (const auto* cell = std::get_if<RecurrentPlan>(&plan)) {
    work.multiply_adds += outputs * cell->gates * (1.0 * cell->depth + cell->units);
  } else if (const auto* pool = std::get_if<PoolPlan>(&plan)) {
    work.steps += outputs * std::min(pool->y.size, pool->y.input) * std::min(pool->x.size, pool->x.input);
  } else if (const auto* rank = std::get_if<TopKPlan>(&plan)) {
    // Each element may sink through the whole heap, with two comparisons at each level.
    work.steps += 2.0 * rank->outer * rank->inner * rank->length * std::log2(rank->count + 1.0);
  } else if (const auto* reduction = std::get_if<ReducePlan>(&plan)) {
    work.steps += outputs * reduction->reduced.count();
  } else if (const auto* mean = std::get_if<MeanPlan>(&plan)) {
    work.steps += outputs * mean->reduced.count();
  } else if (std::holds_alternative<ScatterPlan>(plan) || std::holds_alternative<ResizePlan>(plan)) {
    // They may read far more than they write.
    work.steps += work.bytes / sizeof(float);
  }
}

}  // namespace

Work work_of(const Graph& graph, const Node& node) {
  return work_of(node.operation, graph.input_infos(node), graph.output_infos(node));
}

Work work_of(const Operation& operation, ops::Inputs inputs, Span<const TensorInfo> outputs) {
  Work work;
  for (const TensorInfo* input : inputs) work.bytes += input != nullptr ? static_cast<double>(input->byte_size()) : 0;
  for (const TensorInfo& output : outputs) work.bytes += static_cast<double>(output.byte_size());

  const auto count = static_cast<double>(outputs[0].element_count());
  // Most nodes of a file with half weights are such conversions, and lowering each would slow the start.
  if (operation.binding().sharing != Sharing::Never) return {0, work.bytes, count};
  for (const Plan& plan : operation.lower(inputs, outputs)) {
    add_work(plan, count, work);
  }
  work.steps = std::max({work.steps, work.multiply_adds, count});
  return work;
}

}  // namespace trefoil::graph
