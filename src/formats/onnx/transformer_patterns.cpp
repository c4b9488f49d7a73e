//   before:                                                                  after:
//   MatMul(Softmax(MatMul(q * a, k' * b) * c + mask), v)                     Attention(q, k, v, mask)
//   x * cos + Concat(-x[half:], x[:half]) * sin                              RotaryEmbedding(x, cos, sin)
//   MatMul(x, DequantizeLinear(weights in blocks or of 4 bits))              LowBitFullyConnected(x, weights)
//   Cast(MatMulInteger(DynamicQuantizeLinear(x), weights)) * (both scales)   the same, which may quantise x itself
//   Cast(ConvInteger(DynamicQuantizeLinear(x), weights)) * (both scales)     Convolution(x, weights as floats)
#include "formats/onnx/transformer_patterns.h"

#include "formats/onnx/attention.h"
#include "formats/onnx/low_bit.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/widened.h"

namespace trefoil::onnx {
namespace {

class TransformerMatcher {
 public:
  TransformerMatcher(Workspace& workspace, const FileNode& node, const TraceName& trace)
      : workspace_(workspace), n_(workspace, node, {}), last_{{}, &node}, trace_(trace) {}

  std::optional<Operand> match() {
    std::optional<Operand> result;
    if (is(last_, "MatMul")) result = is(input(last_, 1), "DequantizeLinear") ? dequantized_product() : attention();
    for (const std::size_t side : {0, 1}) {
      if (!result && is(last_, "Add")) result = rotary(input(last_, side), input(last_, 1 - side));
      if (!result && is(last_, "Mul")) result = dynamic_product(input(last_, side), input(last_, 1 - side));
    }
    return n_.ok() ? result : std::nullopt;
  }

 private:
  // ---- Questions that any Traced may be asked, even one that stands for nothing ----

  static bool is(const Traced& x, std::string_view op) { return x.writer != nullptr && x.writer->op == op; }
  static bool are_same(const Traced& a, const Traced& b) {
    return a.operand.id != kNoValue && a.operand.id == b.operand.id && a.operand.order == b.operand.order;
  }
  static std::int64_t integer(const Traced& x, const char* name, std::int64_t otherwise) {
    const Attribute* found = x.writer != nullptr ? x.writer->attribute(name) : nullptr;
    return found == nullptr ? otherwise : found->integers.empty() ? 0 : found->integers[0];
  }
  static int rank(const Traced& x) { return x.operand.order.rank(); }
  bool is_f32(const Traced& x) const { return n_.type(x.operand.id) == DataType::F32; }
  SymbolicShape dims(const Traced& x) const { return n_.file_dims(x.operand); }

  // Past the nodes that change nothing, such as a cast to the same type.
  Traced input(const Traced& x, std::size_t index) const {
    constexpr int kMostSkipped = 4;
    if (x.writer == nullptr || index >= x.writer->inputs.size()) return {};
    Traced found = trace_(x.writer->inputs[index]);
    for (int i = 0; i < kMostSkipped && found.writer != nullptr && !found.writer->inputs.empty(); ++i) {
      const Traced before = trace_(found.writer->inputs[0]);
      if (!are_same(before, found)) break;
      found = before;
    }
    return found;
  }

  std::optional<double> number(const Traced& x) {
    if (!n_.is_constant(x.operand.id) || dims(x).product() != 1) return std::nullopt;
    const std::vector<double> numbers = n_.values(x.operand.id, "a number");
    return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
  }

  // Looks past a product or a quotient with a number, which goes into `scale`.
  Traced unscaled(const Traced& x, double& scale) {
    for (const std::size_t side : {0, 1}) {
      const Traced base = input(x, side);
      if (!(is(x, "Mul") || (is(x, "Div") && side == 0)) || rank(base) != rank(x)) continue;
      if (const std::optional<double> factor = number(input(x, 1 - side))) {
        scale = is(x, "Mul") ? scale * *factor : scale / *factor;
        return base;
      }
    }
    return x;
  }

  // ---- Attention ----

  // Exporters repeat each shared head by way of a fifth axis. The kernels need no such copy.
  Operand unrepeated(const Traced& x) {
    const Traced spread = input(x, 0);
    const Traced lifted = input(spread, 0);
    const Traced heads = input(lifted, 0);
    if (!is(x, "Reshape") || !is(spread, "Expand") || !is(lifted, "Unsqueeze") || rank(heads) != 4 ||
        rank(spread) != 5) {
      return x.operand;
    }
    const SymbolicShape own = dims(heads);
    const Dim times = dims(spread)[2];
    const bool repeats = stay_equal(dims(lifted), {own[0], own[1], 1, own[2], own[3]}) &&
                         stay_equal(dims(spread), {own[0], own[1], times, own[2], own[3]}) &&
                         stay_equal(dims(x), {own[0], own[1] * times, own[2], own[3]});
    return repeats ? heads.operand : x.operand;
  }

  bool stay_equal(const SymbolicShape& a, const SymbolicShape& b) {
    const auto is_kept = [&](Dim x, Dim y) { return n_.graph().assume(equal(x, y)); };
    return a.example() == b.example() && std::equal(a.begin(), a.end(), b.begin(), is_kept);
  }

  static Operand with_last_two_exchanged(Operand x) {
    const int last = x.order.rank() - 1;
    for (int i = 0; i <= last; ++i) x.order[i] = x.order[i] < last - 1 ? x.order[i] : 2 * last - 1 - x.order[i];
    return x;
  }

  // The keys before they were transposed, and before they were repeated.
  Operand keys_of(const Traced& transposed) {
    const Operand keys = with_last_two_exchanged(transposed.operand);
    Traced before = input(transposed, 0);
    // PyTorch's newer exporter merges the batch and the heads around the Transpose.
    if (is(transposed, "Reshape") && is(before, "Transpose") && is(input(before, 0), "Reshape") && rank(before) == 3) {
      const Traced merged = input(before, 0);
      const Traced whole = input(merged, 0);
      const SymbolicShape shape = dims(whole);
      const bool is_plain = are_same({with_last_two_exchanged(before.operand)}, merged) && shape.rank() == 4 &&
                            stay_equal(shape, n_.file_dims(keys)) &&
                            stay_equal(dims(merged), {shape[0] * shape[1], shape[2], shape[3]});
      return is_plain ? unrepeated(whole) : keys;
    }
    return are_same({keys}, before) ? unrepeated(before) : keys;
  }

  // Every layer makes its own numbers from one mask of flags.
  ValueId shared_mask(const Traced& mask) {
    const std::optional<double> seen = is(mask, "Where") ? number(input(mask, 1)) : std::nullopt;
    const std::optional<double> hidden = seen ? number(input(mask, 2)) : std::nullopt;
    const Operand flags = input(mask, 0).operand;
    const auto own = [&] { return n_.in_file_order(mask.operand); };
    if (!hidden || dims(mask) != n_.file_dims(flags)) return own();
    const auto bits = [](double x) { return half_bits::same_bits<std::int64_t>(x); };
    return n_.once(join({"mask of ", flags.id, flags.order, bits(*seen), " ", bits(*hidden)}), own);
  }

  std::optional<Operand> attention() {
    Traced weights = input(last_, 0);
    const Traced values = input(last_, 1);
    ops::Attention op;
    op.zeroes_hidden_rows = is(weights, "Where") && is(input(weights, 0), "IsNaN") &&
                            number(input(weights, 1)) == 0.0 &&
                            are_same(input(input(weights, 0), 0), input(weights, 2));
    if (op.zeroes_hidden_rows) weights = input(weights, 2);
    const int axes = rank(weights);
    if (!is(weights, "Softmax") || !is_f32(weights) || axes < 3 || axes > 4 || rank(values) != axes ||
        (integer(weights, "axis", weights.writer->opset < 13 ? 1 : -1) + axes) % axes != axes - 1) {
      return std::nullopt;
    }
    const Traced masked = input(weights, 0);
    for (const std::size_t side : {0, 1}) {
      double scale = 1;
      const Traced scores = unscaled(is(masked, "Add") ? input(masked, side) : masked, scale);
      if (!is(scores, "MatMul") || !stay_equal(dims(scores), dims(weights))) continue;
      const Traced queries = unscaled(input(scores, 0), scale);
      const Traced keys = unscaled(input(scores, 1), scale);
      if (rank(queries) != axes || rank(keys) != axes || !is_f32(queries)) return std::nullopt;
      op.scale = static_cast<float>(scale);
      const ValueId mask = is(masked, "Add") ? shared_mask(input(masked, 1 - side)) : kNoValue;
      return attend(op, {queries.operand, keys_of(keys), unrepeated(values)}, mask, dims(weights));
    }
    return std::nullopt;
  }

  std::optional<Operand> attend(const ops::Attention& op, std::array<Operand, 3> operands, ValueId mask,
                                SymbolicShape result) {
    result.back() = n_.file_dims(operands[2]).back();
    // The products may have broadcast their leading axes, and a guard keeps them from starting to.
    for (Operand& x : operands) {
      SymbolicShape shape = n_.file_dims(x);
      if (!stay_equal({shape[0]}, {result[0]})) return std::nullopt;
      if (shape.rank() == 3) x = n_.reshaped(x, {1, shape[0], shape[1], shape[2]});
    }
    if (!n_.ok() || (result.rank() == 4 && !stay_equal({n_.file_dims(operands[0])[1]}, {result[1]})))
      return std::nullopt;
    const Operand whole = AttentionLayer(n_, op, operands, mask).whole();
    return result.rank() == 3 ? n_.squeezed(whole, {0}) : whole;
  }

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

  std::optional<Operand> rotary(const Traced& straight, const Traced& crossed) {
    const Traced x = input(straight, 0);
    const Traced turned = input(crossed, 0);
    if (!is(straight, "Mul") || !is(crossed, "Mul") || !is(turned, "Concat") || turned.writer->inputs.size() != 2 ||
        !is(input(turned, 0), "Neg") || rank(x) != 4 || !is_f32(x) || (integer(turned, "axis", 0) + 4) % 4 != 3) {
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
    return rotated(n_, {false, /*has_angle_per_element=*/true}, x.operand, cosines.operand, sines.operand);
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

  // Finding an image's range and rounding it takes two passes, and floats can use Winograd's method. So integers would
  // be no faster here, and less accurate.
  std::optional<Operand> float_convolution(const FileNode& node, const Operand& x, const IntegerMatrix& weights) {
    NodeImport n(workspace_, node, {});
    const auto is_single = [&](const Operand& given) {
      return given.id == kNoValue || n.file_dims(given).product() == 1;
    };
    if (!is_single(weights.scales) || !is_single(weights.zero_points)) return std::nullopt;
    const auto number = [&](const Operand& given) { return n.reshape(n.convert(given.id, DataType::F32), {}); };
    ValueId real = n.convert(n.in_file_order(weights.levels), DataType::F32);
    if (weights.zero_points.id != kNoValue) real = n.minus(real, number(weights.zero_points));
    const Operand result = convolution(n, x, n.times(real, number(weights.scales)), kNoValue);
    return n.ok() ? std::optional(result) : std::nullopt;
  }

  std::optional<Operand> dynamic_product(const Traced& sums, const Traced& scales) {
    const Traced product = input(sums, 0);
    const Traced levels = input(product, 0);
    if (!is(sums, "Cast") || !is_f32(sums) || !(is(product, "MatMulInteger") || is(product, "ConvInteger")) ||
        !is(scales, "Mul") || !is(levels, "DynamicQuantizeLinear") || levels.writer->outputs.size() != 3) {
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
    if (is(product, "ConvInteger")) return float_convolution(*product.writer, input(levels, 0).operand, weights);
    if (weights.levels.order.rank() != 2) return std::nullopt;
    return low_bit_product(n_, kDynamicInt8, input(levels, 0).operand, weights);
  }

  Workspace& workspace_;
  NodeImport n_;
  Traced last_;
  const TraceName& trace_;
};

}  // namespace

std::optional<Operand> recognize_transformer_layer(Workspace& workspace, const FileNode& node, const TraceName& trace) {
  if (node.op != "MatMul" && node.op != "Add" && node.op != "Mul") return std::nullopt;
  return TransformerMatcher(workspace, node, trace).match();
}

}  // namespace trefoil::onnx
