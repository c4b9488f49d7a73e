// The nodes that become calls: IF, WHILE, and any that must be imported again for each shape.
//
// Each writes out the Subgraph that it calls, in the form that graph::CallBuilder expects. Constant operands become
// stored tensors of that graph, so that weights which a file passes in are packed like any others.
#include "formats/tflite/calls.h"

#include <memory>

#include "formats/tflite/composites.h"
#include "formats/tflite/composition.h"
#include "formats/tflite/importer.h"
#include "formats/tflite/tensor_lists.h"

namespace trefoil::tflite {
namespace {

// The function outlives this import, so it owns the subgraph, and refers only to the file.
graph::Subgraph importer_of(const NodeImport& node, Subgraph callee) {
  return [&file = node.workspace().file, source = std::make_shared<const Subgraph>(std::move(callee))](
             const graph::Request& request) -> Result<graph::Graph> {
    TREFOIL_LET(imported, import_subgraph(file, *source, request));
    for (const NodeSupport& inner : imported.support) {
      if (!inner.status.ok()) return within(join({inner.op, " '", inner.name, "'"}), inner.status);
    }
    return std::move(imported.graph);
  };
}

// Makes a tensor of the callee one of its inputs, which takes the next of `arguments`, or else a constant.
void bind_port(const graph::Graph& caller, ValueId operand, std::int32_t port, Subgraph& callee,
               std::vector<ValueId>& arguments) {
  const graph::Value& value = caller.values[operand];
  if (!value.contents) {
    callee.inputs.push_back(port);
    return arguments.push_back(operand);
  }
  FileTensor& tensor = callee.tensors[port];
  tensor.info = value.info;
  tensor.contents = value.contents;
  tensor.is_stored = true;
}

graph::CallBuilder call_writing(NodeImport& node, const std::vector<ValueId>& outputs) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const ValueId id : outputs) names.push_back(node.tensor(id).name + " (part)");
  return {node.graph(), node.workspace().request, std::move(names)};
}

// The outputs stay without shapes if only a run can say what the results are.
Status finish_call(NodeImport& node, const std::vector<ValueId>& results) {
  for (const ValueId id : results) {
    if (!node.graph().values[id].info.has_shape()) return {};
  }
  return Composition(node).finish_all(results);
}

// The node's first input is a condition, and the others are for the callee.
Status check_callee(const NodeImport& node, const char* role, const Subgraph& callee) {
  const std::size_t inputs = node.inputs().size() - 1;
  const std::size_t outputs = node.stored().outputs.size();
  if (outputs == 0) return invalid("an output is needed");
  if (callee.inputs.size() != inputs || callee.outputs.size() != outputs) {
    return invalid("the node does not fit its graph", role, " has ", callee.inputs.size(), " inputs and ",
                   callee.outputs.size(), " outputs; expected ", inputs, " and ", outputs);
  }
  for (std::size_t i = 0; i < inputs; ++i) {
    if (node.input(1 + i) == kNoValue) return invalid("an input is missing");
    const TensorInfo& port = callee.tensors[callee.inputs[i]].info;
    if (port.data_type() != node.type(node.input(1 + i))) {
      return invalid("the node does not fit its graph", role, " takes ", port, " and is given ",
                     node.info(node.input(1 + i)));
    }
  }
  return {};
}

Status import_if(NodeImport& node) {
  std::vector<graph::Subgraph> branches;
  std::vector<ValueId> arguments;
  for (const std::size_t number : node.stored().callees) {
    Subgraph branch = node.workspace().file.subgraphs.at(number);
    TREFOIL_TRY(check_callee(node, "a branch", branch));
    const std::vector<std::int32_t> ports = std::exchange(branch.inputs, {});
    arguments.clear();
    for (std::size_t i = 0; i < ports.size(); ++i)
      bind_port(node.graph(), node.input(1 + i), ports[i], branch, arguments);
    branches.push_back(importer_of(node, std::move(branch)));
  }
  TREFOIL_LET(results,
              call_writing(node, node.stored().outputs).add_if(node.input(0), branches[0], branches[1], arguments));
  return finish_call(node, results);
}

// A WHILE tests its condition before each iteration, and a Loop after. So the first test comes before the node, and the
// others end the body. A file carries everything that the body reads, but what the body gives back unchanged need not
// be.
Status import_while(NodeImport& node) {
  const Subgraphs& subgraphs = node.workspace().file.subgraphs;
  const std::vector<ValueId>& outputs = node.stored().outputs;
  Subgraph body = subgraphs.at(node.stored().callees[1]);
  TREFOIL_TRY(check_callee(node, "the body", body));
  if (body.inputs.size() != body.outputs.size())
    return invalid("a loop needs an output for each value that it carries");
  recognize_list_updates(node.workspace().file, body);
  TREFOIL_LET(goes_on,
              append_condition(subgraphs.at(node.stored().callees[0]), body.outputs, body, node.graph().budget));
  const std::vector<std::int32_t> ports = std::exchange(body.inputs, {static_cast<std::int32_t>(body.tensors.size())});
  const std::vector<std::int32_t> next = std::exchange(body.outputs, {goes_on});
  body.tensors.emplace_back().name = "iteration";

  std::vector<ValueId> arguments;
  std::vector<ValueId> carried;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (next[i] == ports[i]) continue;
    body.inputs.push_back(ports[i]);
    body.outputs.push_back(next[i]);
    arguments.push_back(node.input(1 + i));
    carried.push_back(outputs[i]);
  }
  std::vector<ValueId> results(node.inputs().begin() + 1, node.inputs().end());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (next[i] == ports[i]) bind_port(node.graph(), results[i], ports[i], body, arguments);
  }
  TREFOIL_LET(last,
              call_writing(node, carried)
                  .add_loop(kNoValue, node.input(0), importer_of(node, std::move(body)), carried.size(), arguments));
  for (std::size_t i = 0, taken = 0; i < ports.size(); ++i) {
    if (next[i] != ports[i]) results[i] = last[taken++];
  }
  return finish_call(node, results);
}

constexpr Builtin kCallBuiltins[] = {
    {"IF", import_if, 1, 0, Builtin::kAnyNumber},
    {"WHILE", import_while, 1, 0, Builtin::kAnyNumber},
};

}  // namespace

Span<const Builtin> call_builtins() { return {kCallBuiltins, std::size(kCallBuiltins)}; }

Status defer(NodeImport& node) {
  const FileNode& stored = node.stored();
  Subgraph layer;
  FileNode& inner = layer.nodes.emplace_back(stored);
  std::map<ValueId, std::int32_t> ports;
  for (std::vector<std::int32_t>* ids : {&inner.inputs, &inner.outputs, &inner.intermediates}) {
    for (std::int32_t& id : *ids) {
      if (id == kNoValue) continue;
      const auto [port, is_new] = ports.emplace(id, static_cast<std::int32_t>(layer.tensors.size()));
      if (is_new) layer.tensors.push_back(node.tensor(id));
      id = port->second;
    }
  }
  layer.outputs = inner.outputs;
  std::vector<ValueId> arguments;
  for (const ValueId id : std::set<ValueId>(stored.inputs.begin(), stored.inputs.end())) {
    if (id != kNoValue && node.parameters().count(id) == 0) bind_port(node.graph(), id, ports[id], layer, arguments);
  }
  const std::vector<ValueId> parameters(node.parameters().begin(), node.parameters().end());
  for (const ValueId id : parameters) layer.inputs.push_back(ports[id]);

  TREFOIL_LET(results, call_writing(node, stored.outputs)
                           .add_layer(operator_name(stored), importer_of(node, std::move(layer)), arguments, parameters,
                                      stored.outputs));
  for (const ValueId id : stored.outputs) node.graph().values[id] = unwritten(node.tensor(id));
  return finish_call(node, results);
}

}  // namespace trefoil::tflite
