#include "graph/execution/descriptors.h"

#include "core/types.h"

namespace trefoil::graph {

Descriptors::Descriptors(const Graph& graph, const Schedule& schedule)
    : numbers(*graph.symbols), graph_(&graph), schedule_(&schedule) {
  entries_.reserve(schedule.described.size());
  for (const ValueId id : schedule.described) {
    entries_.push_back({graph.values[id].info, graph.values[id].info.byte_size(), 1});
  }
}

Result<Dims> Descriptors::evaluate(const SymbolicShape& symbolic) {
  Dims dims;
  for (const Dim dim : symbolic) {
    const std::int64_t number = numbers(dim);
    if (number < 0 || number > INT32_MAX) return invalid("an extent is out of range", "got ", number);
    dims.push_back(static_cast<std::int32_t>(number));
  }
  return dims;
}

Status Descriptors::update(ValueId id) {
  if (is_up_to_date(id)) return {};
  const Value& value = graph_->values[id];
  Entry& known = entries_[schedule_->descriptor_of[id]];
  if (!value.open_shape.empty() || !value.strides.empty()) TREFOIL_TRY(evaluate(value, known));
  known.evaluated_for = numbers.version();
  return {};
}

Status Descriptors::evaluate(const Value& value, Entry& known) {
  TREFOIL_LET(shape, value.open_shape.empty() ? value.info.shape() : evaluate(value.open_shape));
  TREFOIL_LET(strides, evaluate(value.strides));
  if (shape == known.info.shape() && (value.strides.empty() || strides == known.info.strides())) return {};
  const TensorInfo info = TensorInfo(shape, value.info.data_type(), value.info.quantization()).with_strides(strides);
  TREFOIL_TRY(Budget(graph_->budget.limits()).admit(info));
  TREFOIL_TRY(check_descriptor("a tensor", info));
  known = {info, span_bytes(info), known.version + 1};
  return {};
}

Status Descriptors::take(ValueId id, const TensorInfo& actual) {
  const Value& value = graph_->values[id];
  const Shape& shape = actual.shape();
  if (value.info.has_shape() && actual.has_shape() && shape.rank() == value.info.shape().rank() &&
      actual.data_type() == value.info.data_type() && actual.quantization() == value.info.quantization()) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if ((schedule_->new_axes[id] >> axis & 1) != 0) numbers.set(value.open_shape[axis], shape[axis]);
    }
    // A state that grows in place is described later, once its capacity is known.
    const auto is_as_expected = [&](int axis) {
      return shape[axis] == (value.open_shape.empty() ? value.info.shape()[axis] : numbers(value.open_shape[axis]));
    };
    int axis = 0;
    while (axis < shape.rank() && is_as_expected(axis)) ++axis;
    if (axis == shape.rank()) return value.strides.empty() ? update(id) : Status();
  }
  return invalid("a tensor is not as the graph expects", "'", value.name, "' is ", actual);
}

}  // namespace trefoil::graph
