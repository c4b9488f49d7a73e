// Operators whose results are known once the shapes are.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/host_device.h"
#include "core/types.h"
#include "formats/onnx_operators.h"
#include "recipes/recipes.h"

namespace trefoil::onnx {
namespace {

// Not through doubles, which would round the largest.
ValueId exact_integers(NodeImport& n, const Shape& shape, const std::vector<std::int64_t>& numbers) {
  const TensorInfo info(shape, DataType::S64);
  const Result<Memory> memory = HostDevice::allocate_host(info.byte_size());
  if (!n.check(memory.status())) return kNoValue;
  if (!numbers.empty()) std::memcpy(memory->base.get(), numbers.data(), info.byte_size());
  return n.graph().add_value({"", info, graph::contents_in(*memory)});
}

void constant(NodeImport& n) {
  if (const Attribute* value = n.attribute("value"); value != nullptr && value->tensor != nullptr) {
    return n.set_output(n.add_constant(*value->tensor));
  }
  if (n.attribute("value_float") != nullptr) {
    return n.set_output(n.constant({Shape{}, DataType::F32}, {n.real("value_float", 0)}));
  }
  if (const Attribute* value = n.attribute("value_floats")) {
    const Shape shape{static_cast<std::int32_t>(value->floats.size())};
    return n.set_output(n.constant({shape, DataType::F32}, {value->floats.begin(), value->floats.end()}));
  }
  if (const Attribute* value = n.attribute("value_int")) {
    return n.set_output(exact_integers(n, {}, {value->integers.empty() ? 0 : value->integers[0]}));
  }
  if (const Attribute* value = n.attribute("value_ints")) {
    return n.set_output(exact_integers(n, {static_cast<std::int32_t>(value->integers.size())}, value->integers));
  }
  n.fail(unsupported("a constant must be a dense tensor of numbers"));
}

void constant_of_shape(NodeImport& n) {
  const Attribute* value = n.attribute("value");
  const ValueId element = value != nullptr && value->tensor != nullptr ? n.reshape(n.add_constant(*value->tensor), {})
                                                                       : n.constant({Shape{}, DataType::F32}, {0});
  n.set_output(n.broadcast(element, to_dims(n.known_integers(0, "the shape"))));
}

void set_measured_output(NodeImport& n, const Shape& shape, const std::vector<std::int64_t>& numbers) {
  const ValueId id = exact_integers(n, shape, numbers);
  if (n.ok()) n.graph().values[id].depends_on_shapes = true;
  n.set_output(id);
}

void shape_of(NodeImport& n) {
  const Shape shape = n.file_shape(n.operand(0));
  const auto resolve = [&](int axis) { return std::clamp(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank()); };
  const int first = resolve(n.integer("start", 0));
  const int last = std::max(first, resolve(n.integer("end", shape.rank())));
  set_measured_output(n, {last - first}, {shape.begin() + first, shape.begin() + last});
}

void size_of(NodeImport& n) { set_measured_output(n, {}, {product(n.shape(n.operand(0).id))}); }

void range(NodeImport& n) {
  const double start = n.known_value(0, "the start");
  const double limit = n.known_value(1, "the limit");
  const double step = n.known_value(2, "the step");
  if (!n.require(step != 0, "a step cannot be 0")) return;
  n.set_output(
      recipes::sequence(n, n.type(n.operand(0).id), std::max(std::ceil((limit - start) / step), 0.0), start, step));
}

// For each element of the last two axes, its column less its row.
ValueId diagonal_numbers(NodeImport& n, const Shape& shape) {
  if (!n.require(shape.rank() >= 2, "matrices need two axes or more")) return kNoValue;
  const std::int32_t rows = shape[shape.rank() - 2];
  const ValueId columns = recipes::sequence(n, DataType::S32, shape[shape.rank() - 1]);
  return n.minus(columns, n.reshape(recipes::sequence(n, DataType::S32, rows), {rows, 1}));
}

void eye_like(NodeImport& n) {
  const Operand x = n.operand(0);
  const Result<DataType> type = n.flag("dtype") ? data_type(n.integer("dtype", 0)) : n.type(x.id);
  if (!n.check(type.status())) return;
  const ValueId diagonals = diagonal_numbers(n, n.file_shape(x));
  n.set_output(n.convert(n.apply(Formula::Equal, {diagonals, n.scalar(n.integer("k", 0), diagonals)}), *type));
}

// Only the mask is constant.
void triangle(NodeImport& n) {
  const ValueId x = n.input(0);
  const ValueId diagonals = diagonal_numbers(n, n.shape(x));
  const ValueId edge = n.scalar(n.has_input(1) ? n.known_integer(1, "the diagonal") : 0, diagonals);
  const bool is_upper = n.flag("upper", true);
  const ValueId is_kept = n.apply(Formula::LessOrEqual, {is_upper ? edge : diagonals, is_upper ? diagonals : edge});
  n.set_output(n.apply(Formula::Select, {is_kept, x, n.scalar(0, x)}));
}

constexpr OperatorImport kConstantOperators[] = {
    {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like},  {"Range", range},
    {"Shape", shape_of},    {"Size", size_of},
    {"Trilu", triangle},
};

}  // namespace

OperatorTable constant_operators() { return kConstantOperators; }

}  // namespace trefoil::onnx
