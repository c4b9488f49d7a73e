#include "graph/decompositions/decomposed_operator.h"

#include "graph/dataflow.h"
#include "graph/decompositions/graph_kernel.h"
#include "graph/passes/fuse_float_steps.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

bool changes_nothing(const Activation& activation) {
  return activation.kind == Activation::Kind::Clamp && activation.lower == Activation{}.lower &&
         activation.upper == Activation{}.upper;
}

}  // namespace

Result<graph::Graph> decompose(const Definition& definition, const void* op, Inputs inputs, Outputs outputs) {
  graph::Graph graph;
  if (inputs.size() < definition.required_inputs || outputs.empty()) return invalid("an input or an output is missing");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool is_given = inputs[i] != nullptr || i < definition.required_inputs;
    if (is_given) TREFOIL_TRY(ops::check_input(join({"input ", i}).c_str(), inputs[i]));
    graph.inputs.push_back(is_given ? graph.add_value({"", inputs[i]->with_strides({})}) : kNoValue);
  }
  Builder b(graph, "");
  const Results results = definition.expand(b, op, {graph.inputs, outputs});
  TREFOIL_TRY(b.status());
  if (results.size() != outputs.size()) {
    return invalid("wrong number of outputs", "got ", outputs.size(), "; expected ", results.size());
  }
  for (const ValueId result : results) {
    graph.outputs.push_back(graph.add_value({}));
    graph::Value& output = graph.values.back();
    output.info = b.info(result).as_constant(false);
    // Not through add_node, which would fold a constant result away.
    graph.nodes.push_back({graph::Operation(op::Reshape{output.info.shape()}), {result}, {graph.outputs.back()}});
  }
  graph::remove_unused(graph);
  return graph;
}

TensorInfo computed_like(Builder& b, ValueId input, const Call& call) {
  if (!is_quantized(b.type(input))) return {};
  TensorInfo like(call.outputs[0].data_type(), call.outputs[0].quantization());
  b.check(ops::settle_output(like, {}, b.type(input)));
  return like;
}

ValueId as_f32(Builder& b, ValueId input, const Call& call) {
  if (input == kNoValue) return input;
  if (!is_float(b.type(input))) {
    return b.fail(unsupported("unsupported data type", "got ", b.info(input), "; accepted: F32, F16, BF16"));
  }
  b.check(ops::check_type("an input", b.info(input), b.type(call[0])));
  return b.convert(input, DataType::F32);
}

ValueId as_input(Builder& b, ValueId result, const Call& call) { return b.convert(result, b.type(call[0])); }

ValueId activated(Builder& b, const Activation& activation, ValueId input) {
  return changes_nothing(activation) ? input : b.add(activation, {input});
}

ValueId refuse_activation(Builder& b, const Activation& activation, ValueId result) {
  if (changes_nothing(activation)) return result;
  return b.fail(unsupported("plain integers take no activation", "the result is ", b.type(result)));
}

Status infer(const Definition& definition, const void* op, Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_LET(graph, decompose(definition, op, inputs, outputs));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& result = graph.values[graph.outputs[i]].info;
    TREFOIL_TRY(ops::settle_output_like(outputs[i], result.shape(), result));
  }
  return {};
}

Result<KernelPointer> make(const Definition& definition, const void* op, Device& device, Inputs inputs,
                           Outputs outputs) {
  TREFOIL_LET(graph, decompose(definition, op, inputs, outputs));
  if (device.backend() == Backend::Cpu) graph::fuse_float_steps(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) graph.values[graph.inputs[i]].info = *inputs[i];
  }
  return graph_kernel(graph, device);
}

Result<KernelPointer> make_map(Device& device, const MapPlan& plan) {
  return graph::Operation(op::Reshape{}).binding(device.backend()).make_map(device, plan);
}

}  // namespace trefoil::decompositions
