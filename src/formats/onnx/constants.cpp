// Operators whose results are known once the shapes are.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/host_device.h"
#include "core/types.h"
#include "formats/onnx/doubles.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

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
  const ValueId element = value != nullptr && value->tensor != nullptr ? n.add_constant(*value->tensor)
                                                                       : n.constant({Shape{}, DataType::F32}, {0});
  const SymbolicShape shape = n.sizes(0, "the shape", kGuessedLength);
  const auto repeated = [&](ValueId id) { return n.broadcast(n.reshape(id, {}), shape); };
  const ValueId result = repeated(element);
  if (is_double(n, element) && n.ok()) n.doubles()[result] = repeated(double_bits(n, element));
  n.set_output(result);
}

void shape_of(NodeImport& n) {
  const SymbolicShape shape = n.file_dims(n.operand(0));
  const auto resolve = [&](int axis) { return std::clamp(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank()); };
  const int first = resolve(n.integer("start", 0));
  const int last = std::max(first, resolve(n.integer("end", shape.rank())));
  n.set_output(n.literal({{last - first}, DataType::S64}, {shape.begin() + first, shape.begin() + last}));
}

void size_of(NodeImport& n) { n.set_output(n.literal({Shape{}, DataType::S64}, {n.dims(n.operand(0).id).product()})); }

// Nothing unless the start or the limit is open, and both are ordinary numbers.
std::optional<ValueId> open_range(NodeImport& n, DataType type) {
  const SymbolicShape start = n.sizes(0, "the start", /*guess=*/0);
  const SymbolicShape limit = n.sizes(1, "the limit", kGuessedLength);
  if (start.size() != 1 || limit.size() != 1 || (start.is_fixed() && limit.is_fixed())) return std::nullopt;
  const std::int64_t step = n.known_integer(2, "the step");
  const auto is_saturated = [](Dim number) { return number.is_fixed() && std::abs(number.example()) >= INT32_MAX; };
  if (step == 0 || is_saturated(start[0]) || is_saturated(limit[0]) || is_saturated(step)) return std::nullopt;
  return decompositions::range(n, type, start[0], limit[0], step);
}

// Unsigned arithmetic holds the distance between any two integers.
ValueId integer_range(NodeImport& n, DataType type) {
  if (const std::optional<ValueId> numbers = open_range(n, type)) return *numbers;
  const std::int64_t start = n.known_bits(0, "the start");
  const std::int64_t limit = n.known_bits(1, "the limit");
  const std::int64_t step = n.known_bits(2, "the step");
  if (!n.require(step != 0, "a step cannot be 0")) return kNoValue;
  const auto first = static_cast<std::uint64_t>(start);
  const auto end = static_cast<std::uint64_t>(limit);
  const auto stride = static_cast<std::uint64_t>(step);
  const std::uint64_t count = step > 0 ? (start < limit ? (end - first - 1) / stride + 1 : 0)
                                       : (start > limit ? (first - end - 1) / (0 - stride) + 1 : 0);
  if (!n.check_table("a sequence", static_cast<double>(count)) || !n.spend(count * sizeof first)) return kNoValue;
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<std::int64_t>(first + i * stride);
  return n.convert(exact_integers(n, {static_cast<std::int32_t>(count)}, numbers), type);
}

double known_real(NodeImport& n, std::size_t index, const char* meaning) {
  double number = n.known_value(index, meaning);
  if (!is_double(n, n.operand(index).id)) return number;
  const std::int64_t bits = n.known_bits(index, meaning);
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

void range(NodeImport& n) {
  const DataType type = n.type(n.operand(0).id);
  if (!is_float(type)) return n.set_output(integer_range(n, type));
  const double start = known_real(n, 0, "the start");
  const double limit = known_real(n, 1, "the limit");
  const double step = known_real(n, 2, "the step");
  if (!n.require(step != 0, "a step cannot be 0")) return;
  const bool has_doubles = is_double(n, n.operand(0).id) || is_double(n, n.operand(2).id);
  // ONNX Runtime subtracts in the operands' type, which decides whether a number at the very limit is included.
  const double distance = has_doubles ? limit - start : static_cast<float>(limit - start);
  const double count = std::max(std::ceil(distance / step), 0.0);
  if (!has_doubles) return n.set_output(decompositions::sequence(n, type, count, start, step));
  const Operand steps = n.plain(to_double(n, decompositions::sequence(n, DataType::S32, count)));
  n.set_output(n.combine(Formula::Add, {n.combine(Formula::Multiply, {steps, n.operand(2)}), n.operand(0)}));
}

// For each element of the last two axes, its column less its row.
ValueId diagonal_numbers(NodeImport& n, const SymbolicShape& shape) {
  if (!n.require(shape.rank() >= 2, "matrices need two axes or more")) return kNoValue;
  const Dim rows = shape[shape.rank() - 2];
  const ValueId columns = n.count_up(DataType::S32, shape.back());
  return n.minus(columns, n.reshape(n.count_up(DataType::S32, rows), {rows, 1}));
}

void eye_like(NodeImport& n) {
  const Operand x = n.operand(0);
  const Result<DataType> type = n.flag("dtype") ? data_type(n.integer("dtype", 0)) : n.type(x.id);
  if (!n.check(type.status())) return;
  const ValueId diagonals = diagonal_numbers(n, n.file_dims(x));
  n.set_output(n.convert(n.apply(Formula::Equal, {diagonals, n.scalar(n.integer("k", 0), diagonals)}), *type));
}

// Only the mask follows from the shapes.
void triangle(NodeImport& n) {
  const ValueId x = n.input(0);
  const ValueId diagonals = diagonal_numbers(n, n.dims(x));
  const SymbolicShape shift = n.has_input(1) ? n.sizes(1, "the diagonal", /*guess=*/0) : SymbolicShape{0};
  if (!n.require(shift.size() == 1, "the diagonal must be one number")) return;
  const ValueId edge = n.number(minimum(maximum(shift[0], -INT32_MAX), INT32_MAX));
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
