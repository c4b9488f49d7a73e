// Activations, conversions and everything that only moves elements.
#include <utility>

#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

Shape draw_map_shape(Random& random, int least_rank) {
  return random.one_in(30) ? Shape{1, 30, random.between(20, 30), 131} : draw_shape(random, least_rank);
}

Dims draw_order(Random& random, int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    order.push_back(axis);
    std::swap(order[axis], order[random.between(0, axis)]);
  }
  return order;
}

// Gaps after some axes, as in a view, and sometimes the axes in another order, as in NCHW.
Dims draw_strides(Random& random, const Shape& shape) {
  const bool is_shuffled = random.one_in(3);
  const Dims order = draw_order(random, shape.rank());
  Dims strides = shape;
  std::int32_t step = random.pick({1, 1, 1, 2});
  for (int level = shape.rank() - 1; level >= 0; --level) {
    const int axis = is_shuffled ? order[level] : level;
    strides[axis] = step;
    step = step * shape[axis] + random.pick({0, 0, 1, 5});
  }
  return strides;
}

TensorInfo maybe_strided(Random& random, const TensorInfo& info) {
  return random.one_in(3) ? info.with_strides(draw_strides(random, info.shape())) : info;
}

// Values within two floats of halfway between steps, where a division that is slightly off shows.
void move_next_to_ties(Random& random, const TensorInfo& output, Operand& input) {
  const IntegerRange range = stored_range(output.data_type());
  for (std::size_t i = 0; i < input.size(); ++i) {
    const double steps = random.between(range.min - 1, range.max) - output.quantization().zero_point() + 0.5;
    const double nudge = 1 + random.between(-2, 2) * 0x1p-24;
    input.set(i, steps * output.quantization().scale() * nudge);
  }
}

void add_conversion(Random& random, DataType type, Cases<MapPlan>& cases) {
  const Shape shape = draw_map_shape(random, 0);
  const TensorInfo dense = draw_operand(random, shape, type).info;
  Operand input = draw_operand(random, maybe_strided(random, dense));
  const DataType to =
      is_float(type) || is_quantized(type)
          ? random.pick({DataType::F32, DataType::F16, DataType::QASYMM8, DataType::QASYMM8_SIGNED, DataType::QSYMM16})
          : type;
  QuantizationInfo quantization = draw_output(random, to, typical_value(input)).quantization();
  if (element_size(type) == 1 && element_size(to) == 1 && to != type && random.one_in(2)) {
    // Only the signedness changes, as at the edges of a model.
    const QuantizationInfo& from = dense.quantization();
    quantization = {from.scale(), from.zero_point() + (to == DataType::QASYMM8 ? 128 : -128)};
  }
  const TensorInfo output = maybe_strided(random, TensorInfo(shape, to, quantization));
  if (is_float(type) && is_quantized(to) && random.one_in(2)) move_next_to_ties(random, output, input);
  if (random.one_in(3)) sprinkle_special_values(random, input);

  Layer layer{"conversion", {input}, output};
  const bool same_places = element_size(type) == element_size(to) && input.info.strides() == output.strides();
  if (same_places && random.one_in(3)) layer.in_place = 0;
  MapPlan plan = ops::conversion(input.info, output);
  plan.ties_to_even = (is_float(type) || element_size(type) + element_size(to) == 2) && random.one_in(2);
  cases.push_back({plan, std::move(layer)});
}

void add_activation(Random& random, DataType type, Cases<MapPlan>& cases) {
  Operand input = draw_operand(random, draw_map_shape(random, 0), type);
  TensorInfo output = draw_output(random, type, typical_value(input));
  const Activation op = random.pick({draw_clamp(random, output), Activation::leaky_relu(random.real(-1, 2)),
                                     Activation::logistic(), Activation::tanh(), Activation::hard_swish()});
  if (op.kind == Activation::Kind::Logistic || op.kind == Activation::Kind::Tanh) {
    output = draw_output(random, type, 0.5);
  }
  if (random.one_in(4)) sprinkle_special_values(random, input);
  Layer layer{describe(op), {std::move(input)}, output};
  if (random.one_in(3)) layer.in_place = 0;
  add_case(op, std::move(layer), cases);
}

// The activations that only floats compute directly, each in turn.
void add_curves(Random& random, DataType type, Cases<MapPlan>& cases) {
  using Kind = Activation::Kind;
  for (const Kind kind : {Kind::Swish, Kind::Gelu, Kind::Softplus, Kind::Elu, Kind::Linear, Kind::HardSigmoid,
                          Kind::Square, Kind::Sqrt}) {
    Activation op{kind};
    op.slope = random.real(-1, 2);
    op.intercept = random.real(-1, 1);
    Operand input = draw_operand(random, draw_map_shape(random, 0), type);
    if (random.one_in(2)) sprinkle_special_values(random, input);
    Layer layer{join({"activation ", static_cast<int>(kind), " with ", op.slope, " and ", op.intercept}),
                {std::move(input)},
                {}};
    if (random.one_in(3)) layer.in_place = 0;
    add_case(op, std::move(layer), cases);
  }
}

void add_permute(Random& random, DataType type, Cases<MapPlan>& cases) {
  // Planes of a few channels, and matrices of several blocks, each have a way of their own.
  const Shape matrix{random.pick({2, 3, 4, 5, 8, 13, 17, 70}), random.between(60, 1500)};
  if (random.one_in(4)) {
    const Shape shape = random.one_in(2) ? matrix : Shape{matrix[1], matrix[0]};
    return add_case(op::Permute{{1, 0}}, {"transpose", {draw_operand(random, shape, type)}, {}}, cases);
  }
  const Shape shape = draw_map_shape(random, 2);
  const op::Permute op{draw_order(random, shape.rank())};
  add_case(op, {join({"permute to ", op.order}), {draw_operand(random, shape, type)}, {}}, cases);
}

void add_broadcast(Random& random, DataType type, Cases<MapPlan>& cases) {
  Shape from, to;
  for (int axis = random.between(1, 4); axis > 0; --axis) {
    to.push_back(random.between(1, 5));
    from.push_back(random.one_in(2) ? 1 : to[to.rank() - 1]);
  }
  to.push_back(random.between(1, 150));
  from.push_back(random.one_in(5) ? 1 : to[to.rank() - 1]);
  add_case(ops::Broadcast{to}, {join({"broadcast to ", to}), {draw_operand(random, from, type)}, {}}, cases);
}

void add_slice(Random& random, DataType type, Cases<MapPlan>& cases) {
  const Shape shape = draw_map_shape(random, 1);
  op::StridedSlice op;
  for (const std::int32_t extent : shape) {
    const std::int32_t low = random.one_in(2) ? 0 : random.between(0, extent - 1);
    const std::int32_t high = random.one_in(2) ? extent - 1 : random.between(low, extent - 1);
    const std::int32_t step = random.pick({1, 1, 1, 1, 2, 3, -1, -2});
    op.begin.push_back(step > 0 ? low : high);
    op.end.push_back(step > 0 ? high + 1 : low - 1 - extent);
    op.step.push_back(step);
  }
  const std::string description = join({"slice from ", op.begin, " to ", op.end, " by ", op.step});
  add_case(op, {description, {draw_operand(random, shape, type)}, {}}, cases);
}

// Each map of an operator is a case of its own, which shows that it writes only its part of the output.
template <class Op>
void add_each_map(const Op& op, Layer layer, Cases<MapPlan>& cases) {
  struct Collector final : MapSink {
    void add(const MapPlan& plan) override { plans.push_back(plan); }
    std::vector<MapPlan> plans;
  };
  if (!infer(op, layer)) return;
  Collector maps;
  ops::lower(op, layer.descriptors(), layer.output, maps);
  for (const MapPlan& plan : maps.plans) {
    cases.push_back({plan, layer});
    cases.back().layer.description += join({", the map at ", plan.output_offset});
  }
}

void add_concatenate(Random& random, DataType type, Cases<MapPlan>& cases) {
  Shape shape = draw_shape(random, 1);
  const int last = shape.rank() - 1;
  const op::Concatenate op{random.one_in(2) ? last : random.between(0, last)};
  const QuantizationInfo shared = draw_quantization(random, type);
  Layer layer{join({"concatenate along ", op.axis}), {}, TensorInfo(type, shared)};
  for (int count = random.between(2, 3); count > 0; --count) {
    shape[op.axis] = op.axis == last ? draw_channels(random) : random.between(1, 4);
    const QuantizationInfo quantization = random.one_in(2) ? shared : draw_quantization(random, type);
    layer.inputs.push_back(draw_operand(random, TensorInfo(shape, type, quantization)));
  }
  add_each_map(op, std::move(layer), cases);
}

void add_pad(Random& random, DataType type, Cases<MapPlan>& cases) {
  const Shape shape = draw_shape(random, 1);
  op::Pad op;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int32_t most = axis + 1 == shape.rank() ? 20 : 2;
    op.before.push_back(random.one_in(3) ? random.between(1, most) : 0);
    op.after.push_back(random.one_in(3) ? random.between(1, most) : 0);
  }
  op.value = random.pick({0, 1, -3, 70'001});
  bool fits = true;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    fits = fits && std::max(op.before[axis], op.after[axis]) < shape[axis];
  }
  using Border = op::Pad::Border;
  if (fits && shape.rank() <= 3) {
    op.border = random.pick({Border::Constant, Border::Edge, Border::Reflect, Border::Symmetric});
  }
  const std::string description = join({"pad by ", op.before, " and ", op.after, " with ", op.value});
  add_each_map(op, {description, {draw_operand(random, shape, type)}, {}}, cases);
}

}  // namespace

void draw(Random& random, DataType type, Cases<MapPlan>& cases) {
  if (is_float(type) && random.one_in(12)) add_curves(random, type, cases);
  if (random.one_in(8)) add_broadcast(random, type, cases);
  const bool is_numeric = is_float(type) || is_quantized(type);
  switch (random.between(0, is_numeric ? 11 : 4)) {
    case 0:
      return add_permute(random, type, cases);
    case 1:
      return add_slice(random, type, cases);
    case 2:
      return add_concatenate(random, type, cases);
    case 3:
      return add_pad(random, type, cases);
    case 4:
    case 5:
    case 6:
    case 7:
      return add_conversion(random, type, cases);
    default:
      return add_activation(random, type, cases);
  }
}

}  // namespace trefoil::test
