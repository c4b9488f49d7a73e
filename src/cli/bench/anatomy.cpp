#include "cli/bench/anatomy.h"

#include <algorithm>

#include "core/error.h"
#include "graph/memory_plan.h"
#include "graph/prepare.h"
#include "graph/program.h"
#include "ops/chained_convolution.h"

namespace trefoil::cli {
namespace {

std::int64_t macs_of(const ConvolutionPlan& plan) {
  const std::int64_t pixels = plan.transposed ? plan.y.input * plan.x.input : plan.y.output * plan.x.output;
  return pixels * plan.batch * plan.taps() * plan.group_inputs * plan.output_channels();
}

std::int64_t macs_of(const Plan& plan, const TensorInfo& output) {
  if (const auto* convolution = std::get_if<ConvolutionPlan>(&plan)) return macs_of(*convolution);
  if (const auto* matmul = std::get_if<MatMulPlan>(&plan)) {
    return static_cast<std::int64_t>(output.element_count()) * matmul->product.group_inputs;
  }
  if (const auto* cell = std::get_if<RecurrentPlan>(&plan)) {
    return std::int64_t{cell->batch} * cell->steps * cell->gates * cell->units * (cell->depth + cell->units);
  }
  return 0;
}

Anatomy::Work work_of(const graph::Graph& graph, const graph::Node& node) {
  const std::vector<const TensorInfo*> inputs = graph.input_infos(node);
  const std::vector<TensorInfo> outputs = graph.output_infos(node);
  Anatomy::Work work;
  work.type = outputs[0].data_type();
  for (const TensorInfo* input : inputs) work.bytes += input != nullptr ? input->byte_size() : 0;
  for (const TensorInfo& output : outputs) work.bytes += output.byte_size();
  if (const auto* chain = node.operation.as<ops::ChainedConvolution>()) {
    work.macs = macs_of(ops::lower(*chain, inputs, outputs[0]).convolution);
  }
  for (const Plan& plan : node.operation.binding().lower(node.operation.parameters(), inputs, outputs)) {
    work.macs += macs_of(plan, outputs[0]);
  }
  return work;
}

std::vector<Record> describe_arena(const graph::Graph& graph, const graph::Program& program) {
  std::vector<std::size_t> temporary_bytes;
  for (const auto& step : program.steps)
    temporary_bytes.push_back(step.kernel ? step.kernel->workspace().temporary : 0);
  graph::MemoryPlan plan(graph);
  plan.place(temporary_bytes);

  std::vector<Record> blocks;
  const int last_node = std::max(static_cast<int>(graph.nodes.size()) - 1, 0);
  for (std::size_t i = 0; i < plan.blocks().size(); ++i) {
    const graph::ArenaBlock& block = plan.blocks()[i];
    if (block.bytes == 0) continue;
    const bool is_tensor = i < graph.values.size();
    blocks.push_back({{{"name", is_tensor ? graph.values[i].name : program.nodes[i - graph.values.size()].name},
                       {"kind", is_tensor ? "tensor" : "workspace"},
                       {"offset", block.offset},
                       {"bytes", block.bytes},
                       {"first", block.first},
                       {"last", std::min(block.last, last_node)}}});
  }
  return blocks;
}

std::size_t bytes_in(const graph::WeightCache& cache) {
  std::size_t bytes = 0;
  for (const auto& each : cache.plain) bytes += each.second.device.bytes;
  for (const auto& each : cache.packed) bytes += each.second.bytes;
  return bytes;
}

}  // namespace

Result<Anatomy> dissect(const Network& network, const Context& context, const Model& model,
                        const NetworkOptions& options) {
  TREFOIL_LET(graph, graph::prepare_graph(context.backend(), model, options));
  graph::Placement placement;
  for (const Network::Node& node : network.nodes()) {
    placement.push_back({node.backend == context.backend() ? graph::Side::Home : graph::Side::Cpu});
  }
  graph::WeightCache weights;
  TREFOIL_LET(program, graph::Program::compile(context, graph, placement, weights));
  TREFOIL_TRY(context.finish());

  Anatomy anatomy{{}, describe_arena(graph, program), bytes_in(weights) + bytes_in(program.shape_dependent)};
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    anatomy.nodes.push_back(program.steps[i].kernel ? work_of(graph, graph.nodes[i]) : Anatomy::Work{});
  }
  return anatomy;
}

}  // namespace trefoil::cli
