// Operators that rescale a tensor by its statistics, or by stored ones. FloatSteps has made the inputs F32, but for
// those of BatchNormalization.
#include "formats/onnx/normalization.h"

#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

float epsilon(const NodeImport& n) { return n.real("epsilon", 1e-5F); }

// Where the file's axes from `first` on are stored.
Dims stored_axes_from(const Operand& x, int first) {
  Dims axes;
  for (int position = 0; position < x.order.rank(); ++position) {
    if (x.order[position] >= first) axes.push_back(position);
  }
  return axes;
}

// x * scale + shift, with one of each for every index along axis 1.
Operand by_channel(NodeImport& n, const Operand& x, ValueId scale, ValueId shift) {
  if (!n.require(x.order.rank() >= 2, "the input needs an axis of channels")) return {};
  Shape shape = filled(x.order.rank(), 1);
  shape[x.position(1)] = static_cast<std::int32_t>(n.graph().expect(n.file_dims(x)[1]));
  const auto spread = [&](ValueId list) { return n.reshape(n.convert(list, n.type(x.id)), shape); };
  const ValueId scaled = n.times(x.id, spread(scale));
  return {n.plus(scaled, spread(shift)), x.order};
}

bool is_constant_within(NodeImport& n, ValueId list, double limit) {
  if (!n.is_constant(list)) return false;
  const std::vector<double> numbers = n.values(list, "a statistic");
  return std::all_of(numbers.begin(), numbers.end(), [&](double number) { return std::fabs(number) <= limit; });
}

// By the input's own statistics. Networks with standardised weights, such as NFNet, export this on their constants.
void training_batch_normalization(NodeImport& n) {
  const Operand x = n.operand(0);
  if (!n.require(x.order.rank() >= 2 && is_float(n.type(x.id)), "the input needs floats and an axis of channels"))
    return;
  Dims axes = stored_axes_from(x, 2);
  axes.push_back(x.position(0));
  const ValueId first_step = n.next_value();
  const decompositions::Centred centred = decompositions::centre(n, n.convert(x.id, DataType::F32), axes);
  const ValueId variance =
      n.add(op::ReduceMean{axes, /*keep_dims=*/true}, {n.times(centred.deviations, centred.deviations)});
  const ValueId unit =
      n.times(centred.deviations, n.apply(Formula::Rsqrt, {n.plus(variance, n.scalar(epsilon(n), variance))}));
  const ValueId scale = n.input(1);
  const ValueId result = by_channel(n, {unit, x.order}, scale, n.input(2)).id;
  n.set_output({n.convert(decompositions::with_float_steps(n, first_step, result), n.type(x.id)), x.order});
  const float momentum = n.real("momentum", 0.9F);
  for (std::size_t i = 1; i < 3; ++i) {
    const ValueId running = n.input(2 + i);
    const ValueId own = n.convert(n.reshape(i == 1 ? centred.mean : variance, n.dims(running)), n.type(running));
    n.set_output(n.plus(n.times(running, n.scalar(momentum, own)), n.times(own, n.scalar(1 - momentum, own))), i);
  }
}

void batch_normalization(NodeImport& n) {
  if (n.flag("training_mode")) return training_batch_normalization(n);
  if (!n.flag("spatial", true) && n.rank(n.operand(1).id) > 1) return n.refuse_attribute("spatial", 0, "1");
  const Operand x = n.operand(0);
  const ValueId first_step = n.next_value();
  const auto real = [&](std::size_t index) { return n.real_input(index); };
  const ValueId variance = real(4);
  const ValueId deviation = n.apply(Formula::Sqrt, {n.plus(variance, n.scalar(epsilon(n), variance))});
  const ValueId scale = n.over(real(1), deviation);
  const ValueId centre = n.times(real(3), scale);
  const ValueId shift = n.minus(real(2), centre);
  // The rounding error of x * scale grows with the centre, and remains when the shift takes that away.
  constexpr double kLargestHalfCentre = 4, kLargestHalfScale = 2048;
  if (!is_float(n.type(x.id)) ||
      (is_constant_within(n, centre, kLargestHalfCentre) && is_constant_within(n, scale, kLargestHalfScale))) {
    return n.set_output(by_channel(n, x, scale, shift));
  }
  const ValueId result = by_channel(n, {n.convert(x.id, DataType::F32), x.order}, scale, shift).id;
  n.set_output({n.convert(decompositions::with_float_steps(n, first_step, result), n.type(x.id)), x.order});
}

Operand standardized(NodeImport& n, const Operand& x, int first_axis) {
  return {decompositions::normalize(n, {/*centres=*/true, epsilon(n)}, x.id, stored_axes_from(x, first_axis)), x.order};
}

void instance_normalization(NodeImport& n) {
  const Operand unit = standardized(n, n.operand(0), 2);
  const ValueId scale = n.input(1);
  n.set_output(by_channel(n, unit, scale, n.input(2)));
}

// Splitting the channels and joining the pixels needs no copy, whichever way an image is stored.
Operand standardized_groups(NodeImport& n, const Operand& x, Dim groups) {
  const SymbolicShape shape = n.file_dims(x);
  const Operand grouped = n.reshaped(x, {shape[0], groups, shape[1] / groups, shape.product(2, shape.rank())});
  return {n.arrange(n.reshaped(standardized(n, grouped, 2), shape), x.order), x.order};
}

void group_normalization(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape shape = n.file_dims(x);
  const std::int32_t groups = n.integer("num_groups", 0);
  if (!n.require(shape.rank() >= 2 && groups > 0 && n.graph().expect(shape[1]) % groups == 0,
                 "the groups must divide the channels")) {
    return;
  }
  const Operand unit = standardized_groups(n, x, groups);
  // At first the scales were for each group, and later for each channel.
  const auto for_channels = [&](ValueId list) {
    return n.opset() < 21 ? n.broadcast(n.reshape(list, {groups, 1}), {groups, n.graph().expect(shape[1]) / groups})
                          : list;
  };
  const ValueId scale = for_channels(n.input(1));
  n.set_output(by_channel(n, unit, scale, for_channels(n.input(2))));
}

bool holds_only(NodeImport& n, ValueId list, double wanted) {
  if (!n.is_constant(list)) return false;
  const std::vector<double> numbers = n.values(list, "a scale or a shift");
  return std::all_of(numbers.begin(), numbers.end(), [&](double number) { return number == wanted; });
}

// Over the file's axes from `axis` on, with the scale in input 1 and perhaps a shift in input 2.
Operand normalized(NodeImport& n, const ops::Normalize& op, int axis) {
  std::vector<Operand> operands{n.operand(0), n.operand(1)};
  if (op.centres && n.has_input(2)) operands.push_back(n.operand(2));
  // One copy into rows costs less than the ten passes of a norm along any other axis.
  const int last = operands[0].order.rank() - 1;
  if (axis == last && last > 0 && operands[0].position(last) != last)
    operands[0] = n.plain(n.in_file_order(operands[0]));
  const Dims order = operands[0].order;
  // Vectors broadcast as they are if the file's last axis is stored last, as it is in any transformer.
  const auto is_vector = [](const Operand& operand) { return operand.order.rank() == 1; };
  const bool are_aligned = order.rank() > 0 && order[order.rank() - 1] == order.rank() - 1 &&
                           std::all_of(operands.begin() + 1, operands.end(), is_vector);
  if (!are_aligned) operands = n.aligned(operands);
  const Operand& x = operands[0];
  if (!n.require(x.order.rank() == order.rank(), "the scale and the bias may not have more axes than the input")) {
    return {};
  }
  const ValueId shift = operands.size() > 2 ? operands[2].id : kNoValue;
  return {decompositions::normalize(n, op, x.id, stored_axes_from(x, axis), operands[1].id, shift), x.order};
}

void layer_normalization(NodeImport& n) {
  const Operand x = n.operand(0);
  const int axis = n.axis(x.id, n.integer("axis", -1));
  n.set_output(normalized(n, {/*centres=*/true, epsilon(n)}, axis));
  // Only training wants the statistics, so the layer itself does not give them.
  if (!n.is_output_read(1) && !n.is_output_read(2)) return;
  const Dims axes = stored_axes_from(x, axis);
  const decompositions::Centred centred = decompositions::centre(n, x.id, axes);
  n.set_output({centred.mean, x.order}, 1);
  n.set_output({decompositions::inverse_root_mean_square(n, centred.deviations, axes, epsilon(n)), x.order}, 2);
}

void rms_normalization(NodeImport& n) {
  const int axis = n.axis(n.operand(0).id, n.integer("axis", -1));
  n.set_output(normalized(n, {/*centres=*/false, epsilon(n)}, axis));
}

void mean_variance_normalization(NodeImport& n) {
  const Operand x = n.operand(0);
  Dims axes;
  for (const int axis : n.checked_axes(n.list("axes", {0, 2, 3}), x.order.rank())) axes.push_back(x.position(axis));
  // The standard adds 1e-9 to the deviation.
  n.set_output({decompositions::normalize(n, {/*centres=*/true, 1e-18F}, x.id, axes), x.order});
}

void local_response(NodeImport& n) {
  const Operand x = n.operand(0);
  const std::int32_t size = n.integer("size", 0);
  if (size < 1) return n.refuse_attribute("size", size, "1 or more");
  const decompositions::Neighbourhood around{(size - 1) / 2, size / 2, n.real("bias", 1),
                                             n.real("alpha", 1e-4F) / static_cast<float>(size), n.real("beta", 0.75F)};
  const Dims order = channels_last(x.order.rank());
  n.set_output({decompositions::local_response(n, n.arrange(x, order), around), order});
}

constexpr OperatorImport kNormalizationOperators[] = {
    {"BatchNormalization", batch_normalization},
    {"GroupNormalization", group_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LayerNormalization", layer_normalization},
    {"LRN", local_response},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization},
    {"SimplifiedLayerNormalization", rms_normalization},  // ONNX Runtime's name for it, in the standard domain
};

}  // namespace

std::optional<Operand> recognize_group_norm(Workspace& workspace, const FileNode& node, const TraceName& trace,
                                            const Operand& result) {
  // In half precision the steps of the norm would not be fused again.
  const Traced unit = node.op == "Reshape" && !workspace.options.half_precision ? trace(node.inputs[0]) : Traced{};
  if (unit.writer == nullptr || unit.writer->op != "InstanceNormalization") return std::nullopt;
  const Traced grouped = trace(unit.writer->inputs[0]);
  if (grouped.writer == nullptr || grouped.writer->op != "Reshape") return std::nullopt;
  const Operand x = trace(grouped.writer->inputs[0]).operand;
  NodeImport n(workspace, *unit.writer, {});
  const SymbolicShape shape = n.file_dims(x);
  const SymbolicShape rows = n.file_dims(grouped.operand);
  if (n.type(x.id) != DataType::F32 || shape.rank() < 3 || rows.rank() < 3 || shape != n.file_dims(result) ||
      rows[0] != shape[0] || !shape[1].is_fixed() || !rows[1].is_fixed() || shape.product().example() == 0 ||
      shape[1].example() % rows[1].example() != 0 || !holds_only(n, trace(unit.writer->inputs[1]).operand.id, 1) ||
      !holds_only(n, trace(unit.writer->inputs[2]).operand.id, 0)) {
    return std::nullopt;
  }
  const Operand whole = standardized_groups(n, x, rows[1]);
  return n.ok() ? std::optional(whole) : std::nullopt;
}

OperatorTable normalization_operators() { return kNormalizationOperators; }

}  // namespace trefoil::onnx
