#include "quantize/layers.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "core/types.h"
#include "ops/general.h"

namespace trefoil::quantization {
namespace {

using graph::Node;

Role role_of(Formula formula, Precision precision) {
  if (is_extremum(formula)) return Role::Selects;
  const bool has_table = formula == Formula::Gelu || formula == Formula::GeluByTanh || formula == Formula::Elu;
  return formula == Formula::Abs || (has_table && precision == Precision::Int8) ? Role::Rescales : Role::FloatOnly;
}

// TFLite sums the terms of these layers in 32 bits.
bool has_too_many_terms(const graph::Graph& graph, const Node& node, Precision precision) {
  const Shape& shape = graph.values[node.inputs[0]].info.shape();
  const double largest = precision == Precision::Int8 ? UINT8_MAX : INT16_MAX + 2;
  double sum = 0;
  if (const auto* product = node.operation.as<op::MatMul>()) {
    sum = largest * largest * shape[shape.rank() - (product->transpose_a ? 2 : 1)];
  } else if (const auto* pool = node.operation.as<op::Pooling>(); pool && pool->kind == op::Pooling::Kind::Average) {
    sum = largest * pool->window.height * pool->window.width;
  } else if (node.operation.as<op::ReduceMean>() != nullptr) {
    sum = largest * trefoil::product(shape) / std::max(trefoil::product(graph.values[node.outputs[0]].info.shape()), 1);
  }
  return sum > INT32_MAX;
}

Status raise_named(const graph::Graph& graph, const std::string& word, Precision to, Precisions& precisions) {
  const auto means = [&](const std::string& name) {
    return name == word || fnmatch(word.c_str(), name.c_str(), 0) == 0;
  };
  bool is_found = false;
  for (const Node& node : graph.nodes) {
    const ValueId result = node.outputs[0];
    if (!means(graph.values[result].name) && !means(node.operation.name())) continue;
    precisions[result] = std::max(precisions[result], to);
    is_found = true;
  }
  return is_found ? Status() : invalid("unknown layer", "none has the name or operator '", word, "'");
}

void narrowest(std::optional<Precision>& so_far, Precision another) {
  so_far = std::min(so_far.value_or(another), another);
}

}  // namespace

Role role_of(const graph::Graph& graph, const Node& node, Precision precision) {
  const graph::Operation& operation = node.operation;
  if (operation.has(ops::kHasWeights)) {
    const bool is_constant = graph.values[node.inputs[1]].contents && graph.values[node.inputs[2]].contents;
    return is_constant ? Role::Weighted : Role::FloatOnly;
  }
  if (has_too_many_terms(graph, node, precision)) return Role::FloatOnly;
  if (const auto* evaluate = operation.as<ops::Evaluate>()) return role_of(evaluate->formula, precision);
  if (const auto* reduce = operation.as<ops::Reduce>()) return role_of(reduce->formula, precision);
  if (const auto* pool = operation.as<op::Pooling>()) {
    return pool->kind == op::Pooling::Kind::L2 ? Role::FloatOnly : Role::Selects;
  }
  if (operation.has(ops::kMoves) || operation.as<op::Scale>() != nullptr) return Role::Selects;
  // TFLite has fewer integer kernels than Trefoil.
  if (operation.as<op::MatMul>() != nullptr || operation.as<ops::TopK>() != nullptr) {
    return precision == Precision::Int8 ? Role::Rescales : Role::FloatOnly;
  }
  return operation.has(ops::kRescales) && operation.as<ops::ReduceSum>() == nullptr ? Role::Rescales : Role::FloatOnly;
}

bool is_activation(const graph::Graph& graph, ValueId id) {
  return id != kNoValue && graph.values[id].info.data_type() == DataType::F32 && !graph.values[id].contents;
}

bool is_table_lookup(const graph::Graph& graph, const Node& node) {
  const auto* gather = node.operation.as<ops::Gather>();
  if (gather == nullptr) return false;
  const graph::Value& table = graph.values[node.inputs[0]];
  return table.contents && table.info.data_type() == DataType::F32 && table.info.shape().rank() == 2 &&
         (gather->axis == 0 || gather->axis == -2);
}

ValueId weights_of(const graph::Graph& graph, const Node& node) {
  if (is_table_lookup(graph, node)) return node.inputs[0];
  return role_of(graph, node, Precision::Float) == Role::Weighted ? node.inputs[1] : kNoValue;
}

Precision precision_of(QuantizeOptions::Scheme scheme) {
  using Scheme = QuantizeOptions::Scheme;
  if (scheme == Scheme::DynamicInt8) return Precision::DynamicInt8;
  if (scheme == Scheme::Int4) return Precision::DynamicInt4;
  return scheme == Scheme::Int8 || scheme == Scheme::PowerOfTwoInt8 ? Precision::Int8 : Precision::Int16;
}

bool has_power_of_two_scales(QuantizeOptions::Scheme scheme) {
  using Scheme = QuantizeOptions::Scheme;
  return scheme == Scheme::PowerOfTwoInt8 || scheme == Scheme::PowerOfTwoInt16;
}

Result<Precisions> chosen_precisions(const graph::Graph& graph, const QuantizeOptions& options) {
  Precisions precisions(graph.values.size(), precision_of(options.scheme));
  for (const std::string& word : options.keep_int16) {
    TREFOIL_TRY(raise_named(graph, word, Precision::Int16, precisions));
  }
  for (const std::string& word : options.keep_dynamic) {
    TREFOIL_TRY(raise_named(graph, word, Precision::DynamicInt8, precisions));
  }
  for (const std::string& word : options.keep_float) {
    TREFOIL_TRY(raise_named(graph, word, Precision::Float, precisions));
  }
  // A clamp is about to be fused into its producer, and to give it its name.
  for (const Node& node : graph.nodes) {
    const Activation* activation = node.operation.as<Activation>();
    if (activation == nullptr || activation->kind != Activation::Kind::Clamp) continue;
    precisions[node.outputs[0]] = std::max(precisions[node.outputs[0]], precisions[node.inputs[0]]);
  }
  return precisions;
}

void widen_where_needed(const graph::Graph& graph, Precisions& precisions) {
  // A table that is read in float need not be stored so.
  const auto widen = [&](ValueId id, std::optional<Precision> to) {
    if (!is_integer(precisions[id])) return;
    precisions[id] = std::clamp(to.value_or(Precision::Int8), precisions[id], Precision::DynamicInt8);
  };
  const auto role = [&](const Node& node) { return role_of(graph, node, precisions[node.outputs[0]]); };
  for (const Node& node : graph.nodes) {
    std::optional<Precision> producers;
    for (const ValueId id : node.inputs) {
      if (is_activation(graph, id)) narrowest(producers, precisions[id]);
    }
    if (role(node) == Role::Selects) widen(node.outputs[0], producers);
    if (role(node) == Role::FloatOnly) widen(node.outputs[0], Precision::Float);
  }
  std::vector<std::optional<Precision>> readers(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const ValueId result = node->outputs[0];
    if (role(*node) == Role::Selects) widen(result, readers[result]);
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) narrowest(readers[id], precisions[result]);
    }
  }
  for (const ValueId id : graph.inputs) widen(id, readers[id]);
}

}  // namespace trefoil::quantization
