#include "quantize/conversion.h"

#include <tuple>

#include "core/error.h"
#include "graph/decompositions/builder.h"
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

  Result<graph::Graph> convert(bool float_ports) && {
    graph_ = {floats_.values, {}, floats_.inputs, floats_.outputs, {}};
    for (const ValueId id : graph_.inputs) {
      if (!float_ports) retype(id, precisions_[id]);
    }
    for (const graph::Node& node : floats_.nodes) {
      TREFOIL_TRY(within(join({"layer '", floats_.values[node.outputs[0]].name, "'"}), add(node)));
    }
    for (ValueId& id : graph_.outputs) {
      if (!float_ports) continue;
      TREFOIL_LET(real, as(id, TensorInfo(DataType::F32)));
      graph_.values[real].name = floats_.values[id].name;
      id = real;
    }
    return std::move(graph_);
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

  Status add(graph::Node node) {
    const ValueId result = node.outputs[0];
    const Precision precision = precisions_[result];
    const Role role = role_of(floats_, node, precision);
    const bool has_weights = role == Role::Weighted && precision != Precision::Float;
    retype(result, precision);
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
};

}  // namespace

Result<graph::Graph> convert_to_integers(const Context& context, const graph::Graph& floats,
                                         const Precisions& precisions, const std::vector<Observation>& seen,
                                         const QuantizeOptions& options) {
  using Scheme = QuantizeOptions::Scheme;
  const bool are_powers_of_two = options.scheme == Scheme::PowerOfTwoInt8 || options.scheme == Scheme::PowerOfTwoInt16;
  const Scales scales(floats, precisions, seen, are_powers_of_two);
  return Converter(context, floats, precisions, seen, scales, are_powers_of_two).convert(options.float_ports);
}

}  // namespace trefoil::quantization
