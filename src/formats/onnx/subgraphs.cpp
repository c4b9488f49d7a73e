// The nodes that become calls: If, Loop, Scan, and any that must be imported again for each shape.
//
// Each hands graph::CallBuilder a function that imports the graph inside it. Those functions outlive this import, so
// they hold copies of what they need, and refer only to the file.
#include <algorithm>

#include "formats/onnx/importer.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// The names that a node's graphs read and do not define.
void find_free_names(const FileNode& node, std::set<std::string>& names) {
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    const FileGraph& body = *attribute.graph;
    std::set<std::string> read;
    for (const FilePort& port : body.outputs) read.insert(port.name);
    for (const FileNode& inner : body.nodes) {
      read.insert(inner.inputs.begin(), inner.inputs.end());
      find_free_names(inner, read);
    }
    read.erase("");
    for (const FilePort& port : body.inputs) read.erase(port.name);
    for (const FileTensor& tensor : body.initializers) read.erase(tensor.value.name);
    for (const FileNode& inner : body.nodes) {
      for (const std::string& name : inner.outputs) read.erase(name);
    }
    names.merge(read);
  }
}

Result<const FileGraph*> graph_of(NodeImport& n, const char* name, std::size_t inputs, std::size_t outputs) {
  const FileGraph* body = n.attribute(name) != nullptr ? n.attribute(name)->graph.get() : nullptr;
  if (body == nullptr) return damaged("the node has no ", name);
  if (body->inputs.size() == inputs && body->outputs.size() == outputs) return body;
  return damaged("its ", name, " has ", body->inputs.size(), " inputs and ", body->outputs.size(),
                 " outputs; expected ", inputs, " and ", outputs);
}

// For each value that a loop carries, whether its body gives it back as it is, or through nothing but Identity nodes.
std::vector<bool> find_unchanged(const FileGraph& body, std::size_t carried) {
  std::map<std::string_view, std::string_view> originals;
  const auto original_of = [&](std::string_view name) { return originals.count(name) > 0 ? originals[name] : name; };
  for (const FileNode& node : body.nodes) {
    if (node.op != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1) continue;
    originals.emplace(node.outputs[0], original_of(node.inputs[0]));
  }
  std::vector<bool> is_unchanged(carried);
  for (std::size_t i = 0; i < carried; ++i)
    is_unchanged[i] = original_of(body.outputs[1 + i].name) == body.inputs[2 + i].name;
  return is_unchanged;
}

std::vector<ValueId> with_captured(std::vector<ValueId> own, const std::vector<ValueId>& captured) {
  own.insert(own.end(), captured.begin(), captured.end());
  return own;
}

ValueId add_true(graph::Graph& graph) {
  return decompositions::Builder(graph, "").constant({Shape{}, DataType::Bool}, {1});
}

// An empty sequence has no item and its body never runs, but the body must still say what it would stack.
ValueId item_of(decompositions::Builder& b, ValueId sequence, ValueId index) {
  const SymbolicShape shape = b.dims(sequence);
  if (b.graph().assume(less(0, shape[0]))) return b.add(ops::Gather{}, {sequence, index});
  return b.broadcast(b.scalar(0, sequence), {shape.begin() + 1, shape.end()});
}

}  // namespace

void Importer::capture(const std::string& name, const Operand& operand, Captures& captures) {
  Capture& added = captures.all.emplace_back(Capture{name, operand});
  if (operand.id == kNoValue) return;
  if (!graph().values[operand.id].contents) return captures.inputs.push_back(operand.id);
  added.constant = FileTensor{graph().values[operand.id], {}};
  const auto bits = workspace_.doubles.find(operand.id);
  if (bits != workspace_.doubles.end()) added.constant->double_bits = graph().values[bits->second].contents;
}

// Nothing if one of them comes from a node that cannot run.
Result<std::optional<Importer::Captures>> Importer::capture_free_names(const FileNode& node) {
  std::set<std::string> names;
  find_free_names(node, names);
  Captures captures;
  for (const std::string& name : names) {
    TREFOIL_LET(operand, read(name));
    if (operand.id == kNoValue) return std::optional<Captures>();
    capture(name, operand, captures);
  }
  return std::optional(std::move(captures));
}

Operand Importer::add_input(std::size_t index, const std::string& name) {
  const ValueId id = graph().add_value({name, {}});
  graph().set_input(id, request_.inputs[index]);
  return {id, natural_order(request_.inputs[index].info.shape().rank())};
}

std::vector<Operand> Importer::receive(const std::vector<Capture>& captures, std::size_t first_input) {
  std::vector<Operand> operands;
  for (const Capture& capture : captures) {
    Operand& operand = operands.emplace_back(capture.operand);
    if (operand.id == kNoValue) continue;
    operand.id =
        capture.constant ? workspace_.add_tensor(*capture.constant) : add_input(first_input++, capture.name).id;
  }
  return operands;
}

void Importer::open_body(const FileGraph& body, const std::vector<Capture>& captures, std::size_t first_input) {
  const std::vector<Operand> operands = receive(captures, first_input);
  for (std::size_t i = 0; i < operands.size(); ++i) define(captures[i].name, operands[i]);
  open_scope(body);
}

Status Importer::add_nodes(const FileGraph& body) {
  for (const FileNode& node : body.nodes) {
    TREFOIL_TRY(graph().budget.count_node());
    if (const Status status = add_node(node); !status.ok()) {
      return within(join({node.op, " '", node.outputs.empty() ? "" : node.outputs[0].c_str(), "'"}), status);
    }
  }
  return {};
}

Status Importer::add_output(const FilePort& port) {
  TREFOIL_LET(operand, read(port.name));
  if (operand.widened != nullptr) return unsupported("a graph cannot give uint16, int4 or uint4", "'", port.name, "'");
  TREFOIL_LET(id, result(port.name));
  graph().outputs.push_back(id);
  return {};
}

Status Importer::add_outputs(const FileGraph& body) {
  for (const FilePort& port : body.outputs) TREFOIL_TRY(add_output(port));
  return {};
}

Status Importer::defer(const OperatorImport& importer, const FileNode& node, const std::vector<Operand>& inputs,
                       std::vector<Operand>& results) {
  const std::map<std::size_t, ValueId> parameters = workspace_.parameters;
  Captures captures;
  std::vector<ValueId> parameter_ids;
  bool is_more_exact_inline = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    capture(node.inputs[i], parameters.count(i) > 0 ? Operand{} : inputs[i], captures);
    if (parameters.count(i) > 0) parameter_ids.push_back(parameters.at(i));
    const ValueId id = inputs[i].id;
    is_more_exact_inline |=
        id != kNoValue && (workspace_.doubles.count(id) > 0 || workspace_.twins.twin_of(id) != kNoValue);
  }
  std::vector<ValueId> examples;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].id == kNoValue) continue;
    examples.push_back(results[i].id);
    names.push_back(node.outputs[i]);
    is_more_exact_inline |= workspace_.doubles.count(results[i].id) > 0;
  }
  if (examples.empty()) return {};
  // A call passes plain tensors, so the layers around it would lose their integer forms, and doubles their low bits.
  graph().needs_fixed_shapes |= is_more_exact_inline;

  const auto import_again = [&read_names = workspace_.read_names, &importer, &node, all = captures.all, parameters,
                             expected = results,
                             tensors = captures.inputs.size()](const graph::Request& request) -> Result<graph::Graph> {
    Importer inner(read_names, request);
    std::vector<Operand> operands = inner.receive(all, 0);
    std::size_t next = tensors;
    for (const auto& parameter : parameters)
      operands[parameter.first] = inner.add_input(next++, node.inputs[parameter.first]);
    std::vector<Operand> made(expected.size());
    TREFOIL_TRY(inner.import_layer(importer, node, operands, made));
    NodeImport n(inner.workspace_, node, {});
    for (std::size_t i = 0; i < made.size(); ++i) {
      if (expected[i].id != kNoValue) inner.graph().outputs.push_back(n.arrange(made[i], expected[i].order));
    }
    TREFOIL_TRY(n.status());
    return std::move(inner).finish();
  };
  TREFOIL_LET(outputs, graph::CallBuilder(graph(), request_, names)
                           .add_layer(node.op, import_again, captures.inputs, parameter_ids, examples));
  auto next = outputs.begin();
  for (Operand& result : results) result.id = result.id != kNoValue ? *next++ : kNoValue;
  return {};
}

Status Importer::inline_branch(const char* name, const FileGraph& branch, std::vector<Operand>& results) {
  TREFOIL_TRY(graph().budget.admit_nesting(request_.depth + static_cast<int>(scopes_.size()) - 1));
  open_scope(branch);
  Status status = add_nodes(branch);
  for (std::size_t i = 0; i < results.size() && status.ok(); ++i) {
    const Result<Operand> operand = read(branch.outputs[i].name);
    status = operand.status();
    if (operand.ok()) results[i] = *operand;
  }
  scopes_.pop_back();
  return within(name, status);
}

Result<std::vector<ValueId>> Importer::import_if(NodeImport& n, const FileNode& node, const Captures& captures) {
  std::vector<graph::Subgraph> branches;
  for (const char* name : {"then_branch", "else_branch"}) {
    TREFOIL_LET(branch, graph_of(n, name, 0, node.outputs.size()));
    branches.emplace_back([&read_names = workspace_.read_names, branch,
                           all = captures.all](const graph::Request& request) -> Result<graph::Graph> {
      Importer inner(read_names, request);
      inner.open_body(*branch, all, 0);
      TREFOIL_TRY(inner.add_nodes(*branch));
      TREFOIL_TRY(inner.add_outputs(*branch));
      return std::move(inner).finish();
    });
  }
  const ValueId condition = n.input(0);
  TREFOIL_TRY(n.check_attributes());
  return graph::CallBuilder(graph(), request_, node.outputs)
      .add_if(condition, branches[0], branches[1], captures.inputs);
}

// (count, condition, carried...), around a body from (iteration, condition, carried...) to (condition, carried...,
// stacked...). What the body gives back unchanged is captured instead. TensorFlow carries its weights in that way, and
// they can be packed only if the body knows that they are constant.
Result<std::vector<ValueId>> Importer::import_loop(NodeImport& n, const FileNode& node, const Captures& captures) {
  const std::size_t given = std::max<std::size_t>(n.input_count(), 2) - 2;
  TREFOIL_LET(body, graph_of(n, "body", 2 + given, 1 + node.outputs.size()));
  if (given > node.outputs.size()) return invalid("a loop needs an output for each value that it carries");
  const std::vector<bool> is_unchanged = find_unchanged(*body, given);
  std::vector<ValueId> results(node.outputs.size(), kNoValue), first_values;
  std::vector<std::size_t> computed;  // places among the results, of which the carried ones come first
  std::vector<std::string> names;
  Captures unchanged;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i < given && is_unchanged[i]) {
      results[i] = n.input(2 + i);
      capture(body->inputs[2 + i].name, n.plain(results[i]), unchanged);
    } else {
      if (i < given) first_values.push_back(n.input(2 + i));
      computed.push_back(i);
      names.push_back(node.outputs[i]);
    }
  }

  const std::size_t carried = first_values.size(), first_captured = 1 + carried + unchanged.inputs.size();
  const auto import_body = [&read_names = workspace_.read_names, body, computed, carried, first_captured,
                            unchanged = unchanged.all,
                            all = captures.all](const graph::Request& request) -> Result<graph::Graph> {
    Importer inner(read_names, request);
    std::vector<Operand> own{inner.add_input(0, body->inputs[0].name)};
    for (std::size_t i = 0; i < carried; ++i) own.push_back(inner.add_input(1 + i, body->inputs[2 + computed[i]].name));
    const std::vector<Operand> received = inner.receive(unchanged, 1 + carried);
    inner.open_body(*body, all, first_captured);
    inner.define(body->inputs[0].name, own[0]);
    inner.define(body->inputs[1].name, {add_true(inner.graph()), {}});
    for (std::size_t i = 0; i < carried; ++i) inner.define(body->inputs[2 + computed[i]].name, own[1 + i]);
    for (std::size_t i = 0; i < received.size(); ++i) inner.define(unchanged[i].name, received[i]);
    TREFOIL_TRY(inner.add_nodes(*body));
    TREFOIL_TRY(inner.add_output(body->outputs[0]));
    for (const std::size_t place : computed) TREFOIL_TRY(inner.add_output(body->outputs[1 + place]));
    return std::move(inner).finish();
  };
  const ValueId count = n.has_input(0) ? n.input(0) : kNoValue;
  const ValueId condition = n.has_input(1) ? n.input(1) : kNoValue;
  TREFOIL_TRY(n.check_attributes());
  if (computed.empty()) return results;
  const std::vector<ValueId> inputs = with_captured(with_captured(first_values, unchanged.inputs), captures.inputs);
  TREFOIL_LET(outputs,
              graph::CallBuilder(graph(), request_, names).add_loop(count, condition, import_body, carried, inputs));
  for (std::size_t i = 0; i < computed.size(); ++i) results[computed[i]] = outputs[i];
  return results;
}

// (states..., sequences...), around a body from (states..., an item of each sequence...) to (states..., stacked...).
// It is a loop over the first axis, with other axes and directions moved there and back.
Result<std::vector<ValueId>> Importer::import_scan(NodeImport& n, const FileNode& node, const Captures& captures) {
  constexpr std::int64_t kFirstOpsetWithoutBatches = 9;
  if (node.opset < kFirstOpsetWithoutBatches)
    return unsupported("the operator set is too old", "Scan needs ", kFirstOpsetWithoutBatches);
  const auto sequences = static_cast<std::size_t>(std::max(n.integer("num_scan_inputs", 0), 0));
  if (sequences == 0 || sequences > n.input_count()) return damaged("num_scan_inputs is ", sequences);
  const std::size_t states = n.input_count() - sequences;
  TREFOIL_LET(body, graph_of(n, "body", n.input_count(), node.outputs.size()));
  const auto import_body = [&read_names = workspace_.read_names, body, states,
                            all = captures.all](const graph::Request& request) -> Result<graph::Graph> {
    Importer inner(read_names, request);
    const ValueId iteration = inner.add_input(0, "iteration").id;
    decompositions::Builder b(inner.graph(), "item");
    std::vector<Operand> own;
    for (std::size_t i = 0; i < body->inputs.size(); ++i) {
      const ValueId whole = inner.add_input(1 + i, body->inputs[i].name).id;
      const ValueId id = i < states ? whole : item_of(b, whole, iteration);
      own.push_back({id, natural_order(b.rank(id))});
    }
    TREFOIL_TRY(b.status());
    inner.open_body(*body, all, 1 + own.size());
    for (std::size_t i = 0; i < own.size(); ++i) inner.define(body->inputs[i].name, own[i]);
    inner.graph().outputs.push_back(add_true(inner.graph()));
    TREFOIL_TRY(inner.add_nodes(*body));
    TREFOIL_TRY(inner.add_outputs(*body));
    return std::move(inner).finish();
  };

  const Integers lists[] = {n.list("scan_input_axes"), n.list("scan_input_directions"), n.list("scan_output_axes"),
                            n.list("scan_output_directions")};
  const auto entry = [](const Integers& list, std::size_t index) { return index < list.size() ? list[index] : 0; };
  const auto directed = [&](ValueId id, bool backwards) {
    return backwards ? decompositions::reverse(n, id, {0}) : id;
  };
  std::vector<ValueId> inputs;
  for (std::size_t i = 0; i < n.input_count(); ++i) {
    inputs.push_back(n.input(i));
    if (i < states) continue;
    inputs[i] = directed(n.move_axis(inputs[i], entry(lists[0], i - states), 0), entry(lists[1], i - states) != 0);
    n.require(n.ok() && graph().assume(equal(n.dims(inputs[i])[0], n.dims(inputs[states])[0])),
              "the sequences must have one length");
  }
  TREFOIL_TRY(n.check_attributes());
  const ValueId count = n.literal({Shape{}, DataType::S64}, {n.dims(inputs[states])[0]});
  TREFOIL_TRY(n.status());
  TREFOIL_LET(outputs, graph::CallBuilder(graph(), request_, node.outputs)
                           .add_loop(count, kNoValue, import_body, states, with_captured(inputs, captures.inputs)));
  for (std::size_t i = states; i < outputs.size() && graph().values[outputs[i]].info.has_shape(); ++i) {
    outputs[i] = n.move_axis(directed(outputs[i], entry(lists[3], i - states) != 0), 0, entry(lists[2], i - states));
  }
  TREFOIL_TRY(n.status());
  return outputs;
}

Status Importer::import_control_flow(const FileNode& node, const std::vector<Operand>& inputs,
                                     std::vector<Operand>& results) {
  for (const Operand& input : inputs) {
    if (input.widened != nullptr) return unsupported("a graph cannot take uint16, int4 or uint4");
  }
  NodeImport n(workspace_, node, inputs);
  // Exporters test ranks and extents this way. A condition that does not depend on data is settled here.
  const graph::Value* condition = node.op == "If" && n.has_input(0) ? &graph().values[inputs[0].id] : nullptr;
  if (condition != nullptr && condition->info.element_count() == 1 &&
      (condition->contents || (condition->literal == graph::Literal::Elements && !condition->depends_on_data))) {
    const std::vector<Dim> flag = n.observe(inputs[0].id, 0);
    TREFOIL_TRY(n.status());
    const char* name = graph().assume(flag[0]) ? "then_branch" : "else_branch";
    TREFOIL_LET(branch, graph_of(n, name, 0, results.size()));
    return inline_branch(name, *branch, results);
  }
  TREFOIL_LET(captures, capture_free_names(node));
  if (!captures) return skip_node();
  TREFOIL_LET(outputs, node.op == "If"     ? import_if(n, node, *captures)
                       : node.op == "Loop" ? import_loop(n, node, *captures)
                                           : import_scan(n, node, *captures));
  bool is_described = true;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const bool has_shape = graph().values[outputs[i]].info.has_shape();
    if (has_shape) results[i] = n.plain(outputs[i]);
    is_described = is_described && has_shape;
  }
  return is_described ? Status() : skip_node();
}

}  // namespace trefoil::onnx
