// What passes may ask about shapes. They compare extents only here.
#pragma once

#include "graph/graph.h"
#include "ops/checks.h"

namespace trefoil::graph {

inline bool have_same_shape(const Graph& graph, ValueId a, ValueId b) {
  return graph.values[a].info.shape() == graph.values[b].info.shape() &&
         graph.values[a].open_shape == graph.values[b].open_shape;
}

/// Whether `operand` is a constant with one element for each channel of `value`, that is along its last axis, and so
/// broadcasts to that value's shape.
inline bool is_constant_per_channel(const Graph& graph, ValueId operand, ValueId value) {
  const TensorInfo& info = graph.values[operand].info;
  const Shape& shape = graph.values[value].info.shape();
  const std::int32_t channels = ops::last_extent(shape);
  const SymbolicShape& open = graph.values[value].open_shape;
  return (open.empty() || open.back().is_fixed()) && info.is_constant() && info.shape().rank() <= shape.rank() &&
         product(info.shape()) == channels && ops::last_extent(info.shape()) == channels;
}

}  // namespace trefoil::graph
