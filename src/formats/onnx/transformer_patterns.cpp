//   before:                                                                  after:
//   MatMul(Softmax(...), v)                                                  Attention, in attention_pattern.cpp
//   x * cos + Concat(-x[half:], x[:half]) * sin                              RotaryEmbedding(x, cos, sin)
//   Concat(RotaryEmbedding(x[:n], cos, sin), x[n:])                          the same
//   MatMul(x, DequantizeLinear(weights in blocks or of 4 bits))              LowBitFullyConnected(x, weights)
//   Cast(MatMulInteger(DynamicQuantizeLinear(x), weights)) * (both scales)   the same, which may quantise x itself
//   Cast(ConvInteger(DynamicQuantizeLinear(x), weights)) * (both scales)     Convolution(x, weights), which may too
#include "formats/onnx/transformer_patterns.h"

#include "core/types.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/attention_pattern.h"
#include "formats/onnx/low_bit.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/widened.h"

namespace trefoil::onnx {
namespace {

class TransformerMatcher : Tracer {
 public:
  TransformerMatcher(Workspace& workspace, const FileNode& node, const TraceName& trace)
      : Tracer(workspace, node, trace), workspace_(workspace) {}

  std::optional<Operand> match() {
    std::optional<Operand> result;
    if (is(last_, "MatMul")) {
      if (!is(input(last_, 1), "DequantizeLinear")) return recognize_attention(workspace_, *last_.writer, trace_);
      result = dequantized_product();
    }
    if (joins_halves(last_)) result = partial_rotary(input(last_, 0), input(last_, 1));
    for (const std::size_t side : {0, 1}) {
      if (!result && is(last_, "Add")) result = rotary(input(last_, side), input(last_, 1 - side));
      if (!result && is(last_, "Mul")) result = dynamic_product(input(last_, side), input(last_, 1 - side));
    }
    return n_.ok() ? result : std::nullopt;
  }

 private:
  // ---- Rotary embedding ----

  // Whether it is that part of the last axis, which the node that the import made of it shows.
  bool is_part_of(const Traced& part, const Traced& whole, std::int32_t first, std::int32_t count) {
    if (part.operand.id == kNoValue || part.operand.order != whole.operand.order) return false;
    const int producer = n_.graph().values[part.operand.id].producer;
    const graph::Node* node = producer >= 0 ? &n_.graph().nodes[producer] : nullptr;
    const auto* slice = node != nullptr ? node->operation.as<op::StridedSlice>() : nullptr;
    if (slice == nullptr || node->inputs[0] != whole.operand.id || !node->sizes.empty()) return false;
    SymbolicShape shape = dims(whole);
    shape.back() = count;
    const int axis = whole.operand.position(3);
    return dims(part) == shape && slice->begin.rank() > axis && slice->begin[axis] == first &&
           std::all_of(slice->step.begin(), slice->step.end(), [](std::int32_t step) { return step == 1; });
  }

  static bool joins_halves(const Traced& x) {
    const std::int64_t axis = integer(x, "axis", 0);
    return is(x, "Concat") && x.writer->inputs.size() == 2 && x.writer->attributes.size() == 1 &&
           (axis == 3 || axis == -1);
  }

  // The layer turns as much of a head as it has angles for, and copies the rest.
  std::optional<Operand> partial_rotary(const Traced& sum, const Traced& rest) {
    const Traced whole = input(rest, 0);
    if (!is(sum, "Add") || rank(sum) != 4 || rank(whole) != 4) return std::nullopt;
    const Traced straight = input(sum, 0);
    const auto turned = static_cast<std::int32_t>(dims(sum)[3].example());
    const auto depth = static_cast<std::int32_t>(dims(whole)[3].example());
    if (dims(whole)[3] != depth || !is_part_of(input(straight, 0), whole, 0, turned) ||
        !is_part_of(rest, whole, turned, depth - turned)) {
      return std::nullopt;
    }
    return rotary(straight, input(sum, 1), whole.operand);
  }

  std::optional<Operand> rotary(const Traced& straight, const Traced& crossed, std::optional<Operand> whole = {}) {
    const Traced x = input(straight, 0);
    const Traced turned = input(crossed, 0);
    if (!is(straight, "Mul") || !is(crossed, "Mul") || !joins_halves(turned) || !is(input(turned, 0), "Neg") ||
        rank(x) != 4 || !is_float(type(x))) {
      return std::nullopt;
    }
    const Dim depth = dims(x)[3];
    const auto half = static_cast<std::int32_t>(depth.example() / 2);
    const Traced cosines = input(straight, 1);
    const Traced sines = input(crossed, 1);
    if (depth != 2 * Dim(half) || !is_part_of(input(input(turned, 0), 0), x, half, half) ||
        !is_part_of(input(turned, 1), x, 0, half) || rank(cosines) == 0 || dims(cosines).back() != depth ||
        !stay_equal(dims(straight), dims(x))) {
      return std::nullopt;
    }
    return rotated(n_, {false, /*has_angle_per_element=*/true}, whole.value_or(x.operand), cosines.operand,
                   sines.operand);
  }

  // ---- Integer weights ----

  bool is_stored(const IntegerMatrix& weights) const {
    const auto is_known = [&](const Operand& x) { return x.id == kNoValue || n_.is_constant(x.id); };
    return n_.is_constant(weights.levels.id) && n_.is_constant(weights.scales.id) && is_known(weights.zero_points);
  }

  // Weights of 8 bits with no blocks are left alone, as the layer may yet turn out to be an integer one.
  std::optional<Operand> dequantized_product() {
    const Traced real = input(last_, 1);
    const IntegerMatrix weights{input(real, 0).operand, input(real, 1).operand, input(real, 2).operand};
    const WidenedType* type = weights.levels.widened;
    const std::int32_t block = saturate(integer(real, "block_size", 0));
    const bool has_nibbles = type != nullptr && type->most < 16;
    if (!is_stored(weights) || weights.levels.order.rank() != 2 || (!has_nibbles && (type != nullptr || block == 0)))
      return std::nullopt;
    const bool is_along_depth = integer(real, "axis", 1) % 2 == 0;
    if (is_along_depth != (block > 0) && n_.file_dims(weights.scales).product() != 1) return std::nullopt;
    return low_bit_product(n_, {has_nibbles ? 4 : 8, block}, input(last_, 0).operand, weights);
  }

  // Older versions of ONNX Runtime's quantiser add a convolution's bias to the integer sums, as
  // Reshape(Cast(Floor(bias / scales))). This finds that bias.
  ValueId bias_in_steps(const Traced& steps, const Traced& scales, const Traced& sums) {
    const Traced whole = input(steps, 0), rounded = input(whole, 0), quotient = input(rounded, 0);
    const Traced bias = input(quotient, 0), divisor = input(quotient, 1);
    if (!is(steps, "Reshape") || !is(whole, "Cast") || !is(rounded, "Floor") || !is(quotient, "Div") ||
        !is(divisor, "Mul") || !are_same(input(divisor, 0), input(scales, 0)) ||
        !are_same(input(divisor, 1), input(scales, 1)) || rank(bias) != 1 || rank(sums) < 3) {
      return kNoValue;
    }
    SymbolicShape by_channel(rank(sums), 1);
    by_channel[1] = dims(sums)[1];
    return dims(steps) == by_channel && dims(bias)[0] == by_channel[1] ? bias.operand.id : kNoValue;
  }

  std::optional<Operand> convolution_by(const FileNode& node, const Operand& x, const IntegerMatrix& weights,
                                        ValueId bias) {
    NodeImport n(workspace_, node, {});
    const auto is_single = [&](const Operand& given) {
      return given.id == kNoValue || n.file_dims(given).product() == 1;
    };
    if (!is_single(weights.scales) || !is_single(weights.zero_points)) return std::nullopt;
    const Operand result = dynamic_convolution(n, x, weights, bias);
    return n.ok() ? std::optional(result) : std::nullopt;
  }

  std::optional<Operand> dynamic_product(const Traced& sums, const Traced& scales) {
    Traced product = input(sums, 0);
    ValueId bias = kNoValue;
    if (is(product, "Add") && is(input(product, 0), "ConvInteger")) {
      bias = bias_in_steps(input(product, 1), scales, input(product, 0));
      if (bias != kNoValue) product = input(product, 0);
    }
    const Traced levels = input(product, 0);
    if (!is(sums, "Cast") || type(sums) != DataType::F32 ||
        !(is(product, "MatMulInteger") || is(product, "ConvInteger")) || !is(scales, "Mul") ||
        !is(levels, "DynamicQuantizeLinear") || levels.writer->outputs.size() != 3) {
      return std::nullopt;
    }
    const auto is_output = [&](const Traced& x, std::size_t index) {
      return are_same(x, trace_(levels.writer->outputs[index]));
    };
    const std::size_t own = is_output(input(scales, 0), 1) ? 1 : 0;
    const IntegerMatrix weights{input(product, 1).operand, input(scales, own).operand, input(product, 3).operand};
    if (!is_output(levels, 0) || !is_output(input(scales, 1 - own), 1) || !is_output(input(product, 2), 2) ||
        !is_stored(weights) || weights.scales.order.rank() > 1 || weights.zero_points.order.rank() > 1 ||
        !stay_equal(dims(sums), dims(product))) {
      return std::nullopt;
    }
    if (is(product, "ConvInteger")) return convolution_by(*product.writer, input(levels, 0).operand, weights, bias);
    if (weights.levels.order.rank() != 2) return std::nullopt;
    return low_bit_product(n_, kDynamicInt8, input(levels, 0).operand, weights);
  }

  Workspace& workspace_;
};

}  // namespace

std::optional<Operand> recognize_transformer_layer(Workspace& workspace, const FileNode& node, const TraceName& trace) {
  const bool is_plain = (node.op == "MatMul" || node.op == "Add" || node.op == "Mul") && node.attributes.empty();
  if (!is_plain && node.op != "Concat") return std::nullopt;
  return TransformerMatcher(workspace, node, trace).match();
}

}  // namespace trefoil::onnx
