// Formulas, reductions, ranks, gathers and scatters.
#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

Formula draw_fold(Random& random, DataType type) {
  if (is_quantized(type)) return random.pick({Formula::Maximum, Formula::Minimum});
  return random.pick({Formula::Maximum, Formula::Minimum, Formula::Add, Formula::Multiply});
}

// With many ties and, among floats, the special values.
Operand draw_numbers(Random& random, const TensorInfo& info) {
  Operand operand = draw_operand(random, info);
  const bool is_small = random.one_in(3);
  const int least = stored_range(info.data_type()).min < 0 ? -4 : 0;
  for (std::size_t i = 0; i < operand.size() && is_small; ++i) operand.set(i, random.between(least, 4));
  if (random.one_in(4)) sprinkle_special_values(random, operand);
  return operand;
}

Operand draw_numbers(Random& random, const Shape& shape, DataType type) {
  return draw_numbers(random, TensorInfo(shape, type, draw_quantization(random, type)));
}

Operand draw_like(Random& random, const Shape& shape, const Operand& other) {
  return draw_numbers(random, TensorInfo(shape, other.info.data_type(), other.info.quantization()));
}

// Some lie outside the axis, a few of them by far, where an unchecked gather must still stay inside its input.
Operand draw_indices(Random& random, const Shape& shape, std::int32_t length) {
  Operand indices = draw_operand(random, TensorInfo(shape, random.pick({DataType::S32, DataType::S64})));
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (!random.one_in(10)) indices.set(i, random.between(-length - 1, length));
  }
  return indices;
}

// Long enough for several passes on OpenCL, and mostly with a short last slice.
std::int32_t draw_long_length(Random& random) {
  return random.pick(
      {32, 33, 64, 65, 1024, random.between(66, 300), random.between(4097, 4200), random.between(8193, 8300)});
}

// One in three has a long second axis, and a few have a long last one.
Shape draw_lines(Random& random) {
  if (random.one_in(8)) return {random.between(1, 2), random.between(1, 40), random.between(250, 600)};
  return random.one_in(3) ? Shape{random.between(1, 2), draw_long_length(random), random.between(1, 3)}
                          : draw_shape(random, 1);
}

// `converted` is the result of Convert.
void add_formula(Random& random, Formula formula, DataType type, DataType converted, Cases<FormulaPlan>& cases) {
  const Shape shape = random.one_in(2) ? Shape{random.between(1, 3), draw_channels(random)} : draw_shape(random);
  Layer layer{to_string(formula), {draw_numbers(random, shape, type)}, {}};
  if (operand_count(formula) > 1) {
    layer.inputs.push_back(draw_like(random, draw_broadcast(random, shape), layer.inputs[0]));
  }
  if (formula == Formula::Select) {
    layer.inputs.insert(layer.inputs.begin(),
                        draw_operand(random, TensorInfo(draw_broadcast(random, shape), DataType::Bool)));
  } else if (formula == Formula::Convert) {
    layer.output = TensorInfo(converted);
  } else if (!is_comparison(formula) && random.one_in(3)) {
    layer.in_place = 0;
  }
  // A quotient that is off by a step could have another floor.
  for (std::size_t i = 0; formula == Formula::FloorDivide && is_float(type) && i < layer.inputs[1].size(); ++i) {
    layer.inputs[1].set(i, random.pick({0.25, -0.5, 2.0}));
  }
  TensorInfo output = layer.output;
  if (ops::infer(ops::Evaluate{formula}, layer.descriptors(), output).code() == StatusCode::Unsupported) return;
  add_case(ops::Evaluate{formula}, std::move(layer), cases);
}

}  // namespace

void draw(Random& random, DataType type, Cases<FormulaPlan>& cases) {
  for (int formula = 0; formula <= static_cast<int>(Formula::Select) && !is_narrow_float(type); ++formula) {
    add_formula(random, static_cast<Formula>(formula), type, DataType::F32, cases);
  }
  for (const DataType to : {DataType::U8, DataType::S8, DataType::S32, DataType::S64, DataType::Bool}) {
    if (!is_narrow_float(type)) add_formula(random, Formula::Convert, type, to, cases);
  }
}

void draw(Random& random, DataType type, Cases<ReducePlan>& cases) {
  if (random.one_in(10)) {
    const ops::Reduce op{random.pick({Formula::Minimum, Formula::Maximum}), {1}};
    const Shape rows{2, draw_long_length(random)};
    return add_case(op, {join({to_string(op.formula), " of long rows"}), {draw_numbers(random, rows, type)}, {}},
                    cases);
  }
  if (random.one_in(5)) {
    const bool has_runs = random.one_in(2);
    const ops::Reduce op{random.pick({Formula::Minimum, Formula::Maximum}), has_runs ? Dims{0, 2} : Dims{1}};
    const Shape shape{random.between(2, 40), random.between(9, 260), random.between(2, 7)};
    return add_case(op, {join({to_string(op.formula), " of short rows"}), {draw_numbers(random, shape, type)}, {}},
                    cases);
  }
  if (random.one_in(6)) {
    const ops::Reduce op{draw_fold(random, type), {1}};
    const Shape blocks{random.between(2, 900), random.between(2, 8), random.between(1, 7)};
    return add_case(op, {join({to_string(op.formula), " of small blocks"}), {draw_numbers(random, blocks, type)}, {}},
                    cases);
  }
  const Shape shape = draw_lines(random);
  ops::Reduce op{draw_fold(random, type)};
  // A long product of floats may pass through the subnormals, which some devices flush.
  const bool is_short = is_float(type) && op.formula == Formula::Multiply;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (random.one_in(2) && (!is_short || (op.axes.rank() == 0 && shape[axis] < 9))) op.axes.push_back(axis);
  }
  add_case(op, {join({to_string(op.formula), " over ", op.axes}), {draw_numbers(random, shape, type)}, {}}, cases);
}

void draw(Random& random, DataType type, Cases<CumulativeSumPlan>& cases) {
  if (is_quantized(type)) return;
  const Shape shape = draw_lines(random);
  const int axis = shape.rank() == 3 && random.one_in(2) ? 1 : random.between(0, shape.rank() - 1);
  const ops::CumulativeSum op{axis, random.one_in(2), random.one_in(2)};
  const std::string description =
      join({op.is_exclusive ? "exclusive " : "", "sums along ", axis, op.backwards ? ", backwards" : ""});
  add_case(op, {description, {draw_numbers(random, shape, type)}, {}}, cases);
}

void draw(Random& random, DataType type, Cases<TopKPlan>& cases) {
  if (random.one_in(10)) {
    const ops::TopK op{1, random.between(1, 8), random.one_in(2), random.one_in(2)};
    const Shape rows{2, random.pick({256, 1001, 2050, 4200})};
    return add_case(op, {join({"the best ", op.count, " of long rows"}), {draw_numbers(random, rows, type)}, {}},
                    cases);
  }
  const Shape shape = draw_lines(random);
  const int axis = shape.rank() == 3 && shape[1] >= 32 ? 1 : random.between(0, shape.rank() - 1);
  const std::int32_t count = random.pick({1, random.between(1, 40), random.between(1, shape[axis]), shape[axis]});
  const ops::TopK op{axis, std::min(count, shape[axis]), random.one_in(2), random.one_in(2)};
  add_case(op, {join({"the best ", op.count, " along ", axis}), {draw_numbers(random, shape, type)}, {}}, cases);
}

void draw(Random& random, DataType type, Cases<GatherPlan>& cases) {
  const bool has_many = random.one_in(3);
  const Shape shape =
      has_many ? Shape{random.between(1, 9), random.between(1, 300), random.pick({1, 1, 2, 3})} : draw_shape(random, 1);
  const int axis = has_many ? 1 : random.between(0, shape.rank() - 1);
  Operand indices = draw_indices(random, {random.between(1, has_many ? 2500 : 9)}, shape[axis]);
  // Mostly neighbours, as for a padded border.
  const bool has_runs = random.one_in(2);
  for (std::size_t i = 0; i < indices.size() && has_runs; ++i) {
    if (!random.one_in(16)) indices.set(i, static_cast<double>(i % shape[axis]));
  }
  add_case(ops::Gather{axis}, {join({"gather along ", axis}), {draw_operand(random, shape, type), indices}, {}}, cases);
}

void draw(Random& random, DataType type, Cases<ScatterPlan>& cases) {
  const bool has_many = random.one_in(3);
  Shape shape = has_many ? Shape{random.pick({1, 7, 5000}), random.between(1, 3)} : draw_lines(random);
  const Operand input = draw_numbers(random, shape, type);
  Operand indices(TensorInfo({has_many ? draw_long_length(random) : random.between(1, 9)}, DataType::S32));
  for (std::size_t i = 0; i < indices.size(); ++i) indices.set(i, random.between(0, std::max(shape[0], 1) - 1));
  shape[0] = indices.info.shape()[0];
  ops::Scatter op{random.one_in(3) ? std::nullopt : std::optional(draw_fold(random, type))};
  // As in a reduction, a long product of floats may pass through the subnormals.
  if (has_many && is_float(type) && op.combine == Formula::Multiply) op.combine = Formula::Add;
  add_case(op, {op.combine ? to_string(*op.combine) : "replace", {input, indices, draw_like(random, shape, input)}, {}},
           cases);
}

}  // namespace trefoil::test
