#include "graph/graph.h"

#include "core/error.h"
#include "graph/passes/folding.h"
#include "ops/fused_layer.h"
#include "ops/general.h"

namespace trefoil::graph {

Contents contents_in(const Memory& memory) {
  return [memory]() -> Result<Memory> { return memory; };
}

Operation::Operation(const Binding& host, const Binding& opencl, const void* op,
                     std::shared_ptr<void> (*copy)(const void*))
    : host_(&host), opencl_(&opencl), copy_(copy), owned_(host.adopt(op)), parameters_(copy(op)) {}

const char* Operation::name() const {
  if (const auto* fused = as<ops::FusedLayer>()) {
    return std::visit([](const auto& layer) { return Operation(layer).name(); }, fused->layer);
  }
  if (const auto* evaluate = as<ops::Evaluate>()) return to_string(evaluate->formula);
  if (const auto* table = as<ops::Tabulate>()) return to_string(table->formula);
  if (const auto* gather = as<ops::Gather>(); gather != nullptr && gather->serves_scatter) return "Scatter";
  return host_->name;
}

ValueId Graph::add_value(Value value) {
  value.info = value.info.as_constant(value.contents != nullptr);
  static_cast<void>(budget.admit(value.info));
  static_cast<void>(budget.spend(sizeof value + value.name.size()));
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

Status Graph::add_node(Node node) {
  std::vector<TensorInfo> results = output_infos(node);
  TREFOIL_TRY(node.operation.binding().infer(node.operation.parameters(), input_infos(node), results));
  for (std::size_t i = 0; i < results.size(); ++i) values[node.outputs[i]].info = results[i];

  for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) TREFOIL_TRY(id != kNoValue ? budget.admit(values[id].info) : Status());
  }
  TREFOIL_TRY(budget.count_node());
  TREFOIL_LET(is_folded, try_to_fold(*this, node));
  if (!is_folded) nodes.push_back(std::move(node));
  return {};
}

std::vector<const TensorInfo*> Graph::input_infos(const Node& node) const {
  std::vector<const TensorInfo*> infos;
  for (const ValueId id : node.inputs) infos.push_back(id != kNoValue ? &values[id].info : nullptr);
  return infos;
}

std::vector<TensorInfo> Graph::output_infos(const Node& node) const {
  std::vector<TensorInfo> infos;
  for (const ValueId id : node.outputs) infos.push_back(values[id].info);
  return infos;
}

}  // namespace trefoil::graph
