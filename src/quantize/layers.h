// What quantising means for each operator, and the precision that each layer gets.
#pragma once

#include "quantize/probe.h"

namespace trefoil::quantization {

/// From narrow to wide. The dynamic ones have float activations, and differ from Float only in a layer's weights.
enum class Precision : std::uint8_t { Int8, Int16, DynamicInt4, DynamicInt8, Float };

/// Whether the activations are.
inline bool is_integer(Precision precision) { return precision <= Precision::Int16; }

/// By value. A node has that of its result.
using Precisions = std::vector<Precision>;

enum class Role : std::uint8_t {
  FloatOnly,  ///< TFLite has no integer kernel for it
  Weighted,   ///< with constant weights and a bias
  Rescales,   ///< each tensor has a scale of its own
  Selects,    ///< it moves, picks or averages stored values, so all its tensors have one scale
};

/// For a node in standard form.
Role role_of(const graph::Graph& graph, const graph::Node& node, Precision precision);

/// An F32 value that is no constant.
bool is_activation(const graph::Graph& graph, ValueId id);

/// Whether the node picks rows of a constant F32 matrix, as an embedding does.
bool is_table_lookup(const graph::Graph& graph, const graph::Node& node);

/// The weights of a node of Role::Weighted, or the table of a lookup. Else kNoValue.
ValueId weights_of(const graph::Graph& graph, const graph::Node& node);

inline bool adds_or_subtracts(const graph::Operation& operation) {
  return operation.as<op::Add>() != nullptr || operation.as<op::Subtract>() != nullptr;
}

/// Calls visit with the parameters of a convolution or dense layer, and says whether it is one.
template <class Visit>
bool visit_weighted(const graph::Operation& operation, Visit visit) {
  const auto attempt = [&](auto* op) { return op != nullptr && (visit(*op), true); };
  return attempt(operation.as<op::Convolution>()) || attempt(operation.as<op::DepthwiseConvolution>()) ||
         attempt(operation.as<op::Deconvolution>()) || attempt(operation.as<op::FullyConnected>());
}

Precision precision_of(QuantizeOptions::Scheme scheme);
bool has_power_of_two_scales(QuantizeOptions::Scheme scheme);

/// The scheme's, or more for the layers that the options name. For a graph as it was imported.
Result<Precisions> chosen_precisions(const graph::Graph& graph, const QuantizeOptions& options);

/// Makes float whatever must be. Inputs, and layers that only select, become as wide as all their neighbours on a side.
void widen_where_needed(const graph::Graph& graph, Precisions& precisions);

}  // namespace trefoil::quantization
