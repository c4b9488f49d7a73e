// Operators that take or give positions.
#include <cmath>

#include "core/types.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

void gather(NodeImport& n) {
  const Operand x = n.operand(0);
  const ValueId indices = n.input(1);
  const int axis = n.axis(x.id, n.integer("axis", 0));
  if (n.rank(indices) > 1) return n.set_output(decompositions::gather(n, n.in_file_order(x), indices, axis));
  const int stored_axis = x.position(axis);
  if (!n.ok()) return;
  const Dim length = n.dims(x.id)[stored_axis];
  const std::int64_t extent = length.is_fixed() ? length.example() : 0;
  const Dim count = n.dims(indices).product();
  const double index = n.is_constant(indices) && count == 1 ? n.known_value(1, "the index") : HUGE_VAL;
  ValueId picked = kNoValue;
  // A slice is cheaper for one known index. A bad one is left to the gather, which names it.
  if (index >= static_cast<double>(-extent) && index < static_cast<double>(extent)) {
    const auto first = static_cast<std::int32_t>(index < 0 ? index + static_cast<double>(extent) : index);
    picked = n.slice(x.id, stored_axis, first, first + 1);
  } else {
    picked = decompositions::gather(n, x.id, n.reshape(indices, {count}), stored_axis);
  }
  n.set_output(n.rank(indices) == 0 ? n.squeezed({picked, x.order}, {axis}) : Operand{picked, x.order});
}

void gather_elements(NodeImport& n) {
  const ValueId x = n.input(0);
  n.set_output(decompositions::gather_elements(n, x, n.input(1), n.integer("axis", 0)));
}

void gather_nd(NodeImport& n) {
  const ValueId x = n.input(0);
  n.set_output(decompositions::gather_nd(n, x, n.input(1), n.integer("batch_dims", 0)));
}

ops::Scatter scattering(NodeImport& n) {
  const std::string reduction = n.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "add") return {Formula::Add};
  if (reduction == "mul") return {Formula::Multiply};
  if (reduction == "max") return {Formula::Maximum};
  if (reduction == "min") return {Formula::Minimum};
  return {};
}

void scatter_elements(NodeImport& n) {
  const ValueId inputs[] = {n.input(0), n.input(1), n.input(2)};
  n.set_output(
      decompositions::scatter_elements(n, inputs[0], inputs[1], inputs[2], n.integer("axis", 0), scattering(n)));
}

void scatter_nd(NodeImport& n) {
  const ValueId inputs[] = {n.input(0), n.input(1), n.input(2)};
  n.set_output(decompositions::scatter_nd(n, inputs[0], inputs[1], inputs[2], scattering(n)));
}

void one_hot(NodeImport& n) {
  const ValueId stored = n.input(0);
  const ValueId given = n.type(stored) == DataType::S64 ? stored : n.convert(stored, DataType::S32);
  const std::int32_t depth = n.known_integer(1, "the depth");
  const ValueId indices = decompositions::from_start(n, given, n.scalar(depth, given));
  const ValueId values = n.reshape(n.input(2), {2});
  const ValueId off = n.reshape(n.slice(values, 0, 0, 1), {});
  const ValueId on = n.reshape(n.slice(values, 0, 1, 2), {});
  n.set_output(decompositions::one_hot(n, indices, depth, n.integer("axis", -1), on, off));
}

void reverse_sequences(NodeImport& n) {
  const Operand x = n.operand(0);
  const ValueId given = n.input(1);
  const int batch_axis = n.integer("batch_axis", 1);
  const int time_axis = n.integer("time_axis", 0);
  if (!n.require(x.order.rank() >= 2 && (batch_axis == 0 || batch_axis == 1) && time_axis == 1 - batch_axis,
                 "the batch and the time must be the first two axes")) {
    return;
  }
  Dims order = natural_order(x.order.rank());
  std::swap(order[0], order[batch_axis]);
  const SymbolicShape shape = n.file_dims(x);
  const ValueId lengths = n.reshape(given, {shape[batch_axis], 1});
  const ValueId steps = n.count_up(DataType::S64, shape[time_axis]);
  const ValueId mirrored = n.minus(n.minus(lengths, n.scalar(1, lengths)), steps);
  const ValueId sources = n.apply(Formula::Select, {n.apply(Formula::Less, {steps, lengths}), mirrored, steps});
  n.set_output({decompositions::gather(n, n.arrange(x, order), sources, 1, 1, IndexRange::NonNegative), order});
}

void arg_extremum(NodeImport& n, bool greatest) {
  const Operand x = n.operand(0);
  const int axis = n.axis(x.id, n.integer("axis", 0));
  const ValueId best = n.add(ops::TopK{x.position(axis), 1, greatest, n.flag("select_last_index")}, {x.id});
  const Operand result{n.convert(best, DataType::S64), x.order};
  n.set_output(n.flag("keepdims", true) ? result : n.squeezed(result, {axis}));
}

void top_k(NodeImport& n) {
  const Operand x = n.operand(0);
  const int axis = x.position(n.axis(x.id, n.integer("axis", -1)));
  const std::int32_t count = n.has_input(1) ? n.known_integer(1, "k") : n.integer("k", 0);
  const ValueId best = n.add(ops::TopK{axis, count, n.flag("largest", true)}, {x.id});
  n.set_output({decompositions::gather_elements(n, x.id, best, axis, IndexRange::Unchecked), x.order});
  n.set_output({n.convert(best, DataType::S64), x.order}, 1);
}

void hardmax(NodeImport& n) {
  const ValueId x = n.input(0);
  const Shape shape = n.shape(x);
  const int axis = n.axis(x, n.integer("axis", n.opset() < 13 ? 1 : -1));
  const int end = n.opset() < 13 ? shape.rank() : axis + 1;
  if (!n.ok()) return;
  const Shape rows{product(shape, 0, axis), product(shape, axis, end), product(shape, end, shape.rank())};
  const ValueId best = n.reshape(n.add(ops::TopK{1}, {n.reshape(x, rows)}), {rows[0], rows[2]});
  const ValueId on = n.scalar(1, x);
  n.set_output(n.reshape(decompositions::one_hot(n, best, rows[1], 1, on, n.scalar(0, x)), shape));
}

constexpr OperatorImport kIndexingOperators[] = {
    {"ArgMax", [](NodeImport& n) { arg_extremum(n, true); }},
    {"ArgMin", [](NodeImport& n) { arg_extremum(n, false); }},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"Hardmax", hardmax},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequences},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TopK", top_k},
};

}  // namespace

OperatorTable indexing_operators() { return kIndexingOperators; }

}  // namespace trefoil::onnx
