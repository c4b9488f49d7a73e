#include "formats/onnx/doubles.h"

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"
#include "reference/formula.h"

namespace trefoil::onnx {
namespace {

enum class Stored { Float, Integer, DoubleBits, Flag };

// One formula in double, over dense operands of one shape.
struct DoubleLoop {
  Formula formula;
  Stored from;
  Stored to;
  std::size_t count;

  double read(const void* data, std::size_t i) const {
    if (from == Stored::Float) return static_cast<const float*>(data)[i];
    if (from == Stored::Integer) return static_cast<double>(static_cast<const std::int64_t*>(data)[i]);
    double number = 0;
    std::memcpy(&number, static_cast<const std::int64_t*>(data) + i, sizeof number);
    return number;
  }

  double result_of(double a, double b) const {
    if (formula == Formula::Equal) return a == b;
    if (formula == Formula::NotEqual) return a != b;
    if (formula == Formula::Less) return a < b;
    if (formula == Formula::LessOrEqual) return a <= b;
    return reference::typed::real_formula(formula, a, b);
  }

  void run(const void* a, const void* b, void* output) const {
    for (std::size_t i = 0; i < count; ++i) {
      const double x = result_of(read(a, i), read(b, i));
      if (to == Stored::Float) {
        static_cast<float*>(output)[i] = static_cast<float>(x);
      } else if (to == Stored::Flag) {
        static_cast<std::uint8_t*>(output)[i] = x != 0;
      } else if (to == Stored::Integer) {
        static_cast<std::int64_t*>(output)[i] = std::abs(x) < 0x1p63 ? static_cast<std::int64_t>(x)
                                                : std::isnan(x)      ? 0
                                                : x > 0              ? INT64_MAX
                                                                     : INT64_MIN;
      } else {
        std::memcpy(static_cast<std::int64_t*>(output) + i, &x, sizeof x);
      }
    }
  }
};

// A formula of one operand has it as both `a` and `b`.
ValueId run_in_double(NodeImport& n, Formula formula, ValueId a, ValueId b, Stored from, Stored to) {
  Shape shape;
  if (!ops::broadcast(n.shape(a), n.shape(b), shape)) {
    return n.fail(invalid("the shapes do not broadcast", n.shape(a), " and ", n.shape(b)));
  }
  a = n.broadcast(a, shape);
  b = n.broadcast(b, shape);
  if (!n.ok()) return kNoValue;
  const TensorInfo info(shape, to == Stored::Float  ? DataType::F32
                               : to == Stored::Flag ? DataType::Bool
                                                    : DataType::S64);
  const DoubleLoop loop{formula, from, to, info.element_count()};
  // The graph never folds a Lambda, so that is done here. Arithmetic on shapes must be known, whatever the budget.
  constexpr std::size_t kAlwaysFolded = 256;
  const graph::FoldingCost cost{static_cast<double>(loop.count), static_cast<double>(info.byte_size())};
  if (!n.is_constant(a) || !n.is_constant(b) ||
      (loop.count > kAlwaysFolded && !n.graph().budget.pay_for_folding(cost, 0, /*must=*/false))) {
    return decompositions::on_host(n, {a, b}, {info}, [loop](LambdaInputs in, LambdaOutputs out) {
      loop.run(in[0].data, in[1].data, out[0].data);
    })[0];
  }
  if (!n.spend(info.byte_size())) return kNoValue;
  const Result<Memory> memories[] = {n.graph().values[a].contents(), n.graph().values[b].contents(),
                                     HostDevice::allocate_host(info.byte_size())};
  for (const Result<Memory>& memory : memories) n.check(memory.status());
  if (!n.ok()) return kNoValue;
  loop.run(memories[0]->base.get(), memories[1]->base.get(), memories[2]->base.get());
  graph::Value result{"", info, graph::contents_in(*memories[2])};
  // Otherwise it would pass for stored weights, and add to the budget.
  result.is_folded = true;
  return n.graph().add_value(std::move(result));
}

ValueId converted_in_double(NodeImport& n, ValueId id, Stored from, Stored to) {
  return run_in_double(n, Formula::Convert, id, id, from, to);
}

// The same floats as a value of its own, which can be a double while the original is not, or the other way round.
ValueId renamed_floats(NodeImport& n, ValueId id) {
  return n.add(op::Reshape{n.shape(id)}, {n.convert(id, DataType::F32)});
}

}  // namespace

bool is_double(NodeImport& n, ValueId id) { return n.doubles().count(id) > 0; }

ValueId double_bits(NodeImport& n, ValueId id) {
  if (is_double(n, id)) return n.doubles()[id];
  const bool is_real = is_float(n.type(id));
  return converted_in_double(n, n.convert(id, is_real ? DataType::F32 : DataType::S64),
                             is_real ? Stored::Float : Stored::Integer, Stored::DoubleBits);
}

ValueId to_double(NodeImport& n, ValueId id) {
  const ValueId bits = double_bits(n, id);
  const ValueId result = renamed_floats(n, id);
  if (n.ok()) n.doubles()[result] = bits;
  return result;
}

ValueId from_double(NodeImport& n, ValueId id, DataType type) {
  if (is_float(type)) return n.convert(renamed_floats(n, id), type);
  const Stored to = type == DataType::Bool ? Stored::Flag : Stored::Integer;
  return n.convert(converted_in_double(n, double_bits(n, id), Stored::DoubleBits, to), type);
}

Operand combine_doubles(NodeImport& n, Formula formula, std::vector<Operand> operands) {
  const bool selects = formula == Formula::Select;
  if (is_bitwise(formula)) n.fail(unsupported("unsupported data type", to_string(formula), " does not take doubles"));
  for (std::size_t i = selects ? 1 : 0; i < operands.size(); ++i) operands[i].id = double_bits(n, operands[i].id);
  operands = n.aligned(operands);
  const Stored to = is_comparison(formula) ? Stored::Flag : Stored::DoubleBits;
  const ValueId exact = selects ? n.apply(formula, {operands[0].id, operands[1].id, operands[2].id})
                                : run_in_double(n, formula, operands[0].id, operands.back().id, Stored::DoubleBits, to);
  if (to == Stored::Flag) return {exact, operands[0].order};
  const ValueId rounded = converted_in_double(n, exact, Stored::DoubleBits, Stored::Float);
  if (n.ok()) n.doubles()[rounded] = exact;
  return {rounded, operands[0].order};
}

bool only_moves_elements(std::string_view op) {
  static constexpr const char* kMovers[] = {
      "Concat", "Expand", "Flatten", "Gather", "GatherElements", "GatherND",  "Pad",        "Reshape",
      "Slice",  "Split",  "Squeeze", "Tile",   "Trilu",          "Unsqueeze", "SequenceAt", "ConcatFromSequence"};
  return std::count(std::begin(kMovers), std::end(kMovers), op) > 0;
}

}  // namespace trefoil::onnx
