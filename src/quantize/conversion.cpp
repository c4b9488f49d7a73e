#include "quantize/conversion.h"

#include <tuple>

#include "core/error.h"
#include "graph/decompositions/builder.h"
#include "quantize/dynamic_weights.h"
#include "quantize/weights.h"

namespace trefoil::quantization {
namespace {

class Converter {
 public:
  Converter(const Context& context, const graph::Graph& floats, const Precisions& precisions,
            const std::vector<Observation>& seen, const Scales& scales, bool are_powers_of_two)
      : context_(context),
        floats_(floats),
        precisions_(precisions),
        seen_(seen),
        scales_(scales),
        are_powers_of_two_(are_powers_of_two) {}

  Result<IntegerGraph> convert(bool float_ports) && {
    graph_ = {floats_.values, {}, floats_.inputs, floats_.outputs, floats_.states};
    for (const ValueId id : graph_.inputs) {
      if (!float_ports) retype(id, precisions_[id]);
    }
    for (const graph::State& state : graph_.states) retype(state.current, precisions_[state.next]);
    for (const graph::Node& node : floats_.nodes) {
      TREFOIL_TRY(within(join({"layer '", floats_.values[node.outputs[0]].name, "'"}), add(node)));
    }
    for (ValueId& id : graph_.outputs) {
      if (!float_ports) continue;
      TREFOIL_LET(real, as(id, TensorInfo(DataType::F32)));
      graph_.values[real].name = floats_.values[id].name;
      id = real;
    }
    for (graph::State& state : graph_.states) TREFOIL_TRY(convert_state(state));
    return IntegerGraph{std::move(graph_), std::move(four_bit_weights_), std::move(weight_bits_)};
  }

 private:
  bool is_float(ValueId id) const { return floats_.values[id].info.data_type() == DataType::F32; }

  void retype(ValueId id, Precision precision) {
    if (!is_float(id)) return;
    const TensorInfo like = scales_.of(id, precision);
    graph_.values[id].info = TensorInfo(floats_.values[id].info.shape(), like.data_type(), like.quantization());
  }

  Result<ValueId> as(ValueId id, const TensorInfo& like) {
    if (!is_float(id)) return id;
    const Key key{id, like.data_type(), like.quantization().scale(), like.quantization().zero_point()};
    if (const auto found = converted_.find(key); found != converted_.end()) return found->second;
    decompositions::Builder b(graph_, join({floats_.values[id].name, " as ", like.data_type()}));
    // TFLite narrows integers, but does not widen them.
    const bool widens = b.type(id) == DataType::QASYMM8_SIGNED && like.data_type() == DataType::QSYMM16;
    const ValueId result = b.convert(widens ? b.convert(id, DataType::F32) : id, like);
    TREFOIL_TRY(b.status());
    return converted_[key] = result;
  }

  Status convert_state(graph::State& state) {
    const TensorInfo stored = graph_.values[state.current].info;
    const TensorInfo like(stored.data_type(), stored.quantization());
    TREFOIL_LET(next, as(state.next, like));
    decompositions::Builder b(graph_, floats_.values[state.current].name);
    const ValueId first = graph_.add_value({"", floats_.values[state.current].info.as_constant(), state.initial});
    graph_.must_fold = true;
    const ValueId initial = b.convert(first, like);
    TREFOIL_TRY(b.status());
    state = {state.current, next, graph_.values[initial].contents};
    return {};
  }

  /// kNoValue unless the node is dynamic, and has weights that are worth quantising. Layers that share them still do.
  Result<ValueId> dynamic_weights(const graph::Node& node, Precision precision) {
    const ValueId weights = weights_of(floats_, node);
    if (weights == kNoValue || is_integer(precision) || precision == Precision::Float) return kNoValue;
    const auto [known, is_new] = dynamic_.try_emplace({weights, precision, node.operation.name()}, kNoValue);
    if (!is_new) return known->second;
    TREFOIL_LET(narrow, quantize_dynamically(floats_, node, precision));
    if (!narrow) return kNoValue;
    known->second = graph_.add_value(narrow->value);
    if (narrow->bits == 4) four_bit_weights_.insert(known->second);
    return known->second;
  }

  // TFLite's operator for a table with a scale for each row takes only a list of S32 indices.
  Status add_lookup(ValueId table, ValueId indices, ValueId result) {
    decompositions::Builder b(graph_, floats_.values[result].name);
    const std::int32_t count = product(b.shape(indices));
    const ValueId list = b.reshape(b.convert(indices, DataType::S32), {count});
    TREFOIL_TRY(b.status());
    const ValueId rows = graph_.add_value({b.name(), TensorInfo({count, b.shape(table)[1]}, DataType::F32)});
    graph_.nodes.push_back({graph::Operation(ops::Gather{}), {table, list}, {rows}});
    graph_.nodes.push_back({graph::Operation(op::Reshape{b.shape(result)}), {rows}, {result}});
    return {};
  }

  Status add(graph::Node node) {
    const ValueId result = node.outputs[0];
    const Precision precision = precisions_[result];
    const Role role = role_of(floats_, node, precision);
    const bool has_weights = role == Role::Weighted && is_integer(precision);
    retype(result, precision);
    TREFOIL_LET(narrow, dynamic_weights(node, precision));
    if (weights_of(floats_, node) != kNoValue) {
      const int usual_bits = has_weights || precision == Precision::Int8 ? 8 : precision == Precision::Int16 ? 16 : 32;
      weight_bits_[result] = narrow == kNoValue ? usual_bits : four_bit_weights_.count(narrow) > 0 ? 4 : 8;
    }
    if (narrow != kNoValue && role != Role::Weighted) return add_lookup(narrow, node.inputs[1], result);
    if (has_weights) {
      const ValueId input = node.inputs[0];
      TREFOIL_LET(integers, quantize_weights(context_, floats_, node, scales_.of(input, precision),
                                             graph_.values[result].info, seen_[input].mean, are_powers_of_two_));
      node.inputs[1] = graph_.add_value(integers.weights);
      node.inputs[2] = graph_.add_value(integers.bias);
    }
    for (ValueId& id : Span(node.inputs.data(), has_weights ? 1 : node.inputs.size())) {
      TREFOIL_LET(operand, as(id, scales_.of(role == Role::Selects ? result : id, precision)));
      id = operand;
    }
    if (narrow != kNoValue) node.inputs[1] = narrow;
    graph_.nodes.push_back(std::move(node));
    return {};
  }

  using Key = std::tuple<ValueId, DataType, float, std::int32_t>;

  const Context& context_;
  const graph::Graph& floats_;
  const Precisions& precisions_;
  const std::vector<Observation>& seen_;
  const Scales& scales_;
  bool are_powers_of_two_;
  graph::Graph graph_;
  std::map<Key, ValueId> converted_;
  std::map<std::tuple<ValueId, Precision, std::string>, ValueId> dynamic_;
  std::set<ValueId> four_bit_weights_;
  std::map<ValueId, int> weight_bits_;
};

}  // namespace

Result<IntegerGraph> convert_to_integers(const Context& context, const graph::Graph& floats,
                                         const Precisions& precisions, const std::vector<Observation>& seen,
                                         const QuantizeOptions& options) {
  const bool are_powers_of_two = has_power_of_two_scales(options.scheme);
  const Scales scales(floats, precisions, seen, are_powers_of_two);
  return Converter(context, floats, precisions, seen, scales, are_powers_of_two).convert(options.float_ports);
}

}  // namespace trefoil::quantization
