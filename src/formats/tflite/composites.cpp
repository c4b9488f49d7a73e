#include "formats/tflite/composites.h"

#include <utility>

#include "core/error.h"
#include "formats/tflite/attention.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

using TensorIds = std::vector<std::int32_t>;

// The caller's tensors take the places of the decomposition's ports, so they must mean the same numbers.
Status check_operands(const FileNode& call, const Subgraph& graph, const TensorIds& operands, const Subgraph& body,
                      const TensorIds& ports) {
  const auto misfit = [&](const auto&... details) {
    return failure(StatusCode::BadFile,
                   call.code == schema::kWhile ? "a WHILE does not fit its condition"
                                               : "a composite does not fit its decomposition",
                   details...);
  };
  if (operands.size() != ports.size()) return misfit("got ", operands.size(), " tensors for ", ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (operands[i] == graph::kNoValue) return misfit("input ", i, " is left out");
    const TensorInfo& outer = graph.tensors[operands[i]].info;
    const TensorInfo& inner = body.tensors[ports[i]].info;
    if (outer.data_type() != inner.data_type() || outer.quantization() != inner.quantization()) {
      return misfit("got ", outer, " for ", inner);
    }
  }
  return {};
}

Status append_node(FileNode node, Subgraph& graph, graph::Budget& budget) {
  const std::size_t ids = node.inputs.size() + node.outputs.size() + node.intermediates.size();
  TREFOIL_TRY(budget.spend(sizeof node + node.custom_name.size() + ids * sizeof(std::int32_t)));
  graph.nodes.push_back(std::move(node));
  return budget.count_node();
}

Status append_decomposition(const FileNode& call, const Subgraph& body, Subgraph& graph, graph::Budget& budget) {
  TREFOIL_TRY(check_operands(call, graph, call.inputs, body, body.inputs));
  TREFOIL_TRY(check_operands(call, graph, call.outputs, body, body.outputs));

  // From the decomposition's tensors to the caller's.
  TensorIds ids(body.tensors.size(), graph::kNoValue);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) ids[body.inputs[i]] = call.inputs[i];
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const std::int32_t port = body.outputs[i];
    if (ids[port] == graph::kNoValue && !body.tensors[port].is_stored) ids[port] = call.outputs[i];
  }
  const std::string prefix = call.outputs.empty() ? "" : graph.tensors[call.outputs[0]].name + "/";
  for (std::size_t i = 0; i < ids.size(); ++i) {
    TREFOIL_TRY(budget.spend(sizeof(FileTensor) + prefix.size() + body.tensors[i].name.size()));
    if (ids[i] != graph::kNoValue) continue;
    ids[i] = static_cast<std::int32_t>(graph.tensors.size());
    graph.tensors.emplace_back(body.tensors[i]).name.insert(0, prefix);
  }

  for (FileNode node : body.nodes) {
    for (TensorIds* list : {&node.inputs, &node.outputs, &node.intermediates}) {
      for (std::int32_t& id : *list) id = id != graph::kNoValue ? ids[id] : id;
    }
    TREFOIL_TRY(append_node(std::move(node), graph, budget));
  }
  // No node writes an output that is an input, a constant or an earlier output. TFLite has no identity operator, but a
  // cast to the same type is one.
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (ids[body.outputs[i]] == call.outputs[i]) continue;
    FileNode copy;
    copy.code = operator_code("CAST");
    copy.inputs = {ids[body.outputs[i]]};
    copy.outputs = {call.outputs[i]};
    TREFOIL_TRY(append_node(std::move(copy), graph, budget));
  }
  return {};
}

}  // namespace

Result<std::int32_t> append_condition(const Subgraph& condition, const TensorIds& operands, Subgraph& graph,
                                      graph::Budget& budget) {
  FileNode call;
  call.code = schema::kWhile;
  call.inputs = operands;
  call.outputs = {static_cast<std::int32_t>(graph.tensors.size())};
  FileTensor& flag = graph.tensors.emplace_back();
  flag.name = "condition";
  flag.info = TensorInfo(Shape{}, DataType::Bool);
  TREFOIL_TRY(append_decomposition(call, condition, graph, budget));
  return call.outputs[0];
}

Status inline_composites(Subgraph& graph, const Subgraphs& callees, graph::Budget& budget) {
  for (FileNode& node : std::exchange(graph.nodes, {})) {
    if (node.code == schema::kComposite && !is_whole_attention(node, graph)) {
      TREFOIL_TRY(append_decomposition(node, callees.at(node.callees[0]), graph, budget));
      continue;
    }
    if (node.code == schema::kWhile) {
      TREFOIL_LET(flag, append_condition(callees.at(node.callees[0]), node.inputs, graph, budget));
      node.inputs.insert(node.inputs.begin(), flag);
    }
    graph.nodes.push_back(std::move(node));
  }
  return {};
}

}  // namespace trefoil::tflite
