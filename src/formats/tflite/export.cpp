#include "formats/tflite/export.h"

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "core/types.h"
#include "formats/tflite/file.h"
#include "formats/tflite/kernel_limits.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/writer.h"
#include "graph/decompositions/builder.h"

namespace trefoil::tflite {
namespace {

using graph::ValueId;
using Said = std::optional<ExportedNode>;

constexpr std::pair<Formula, const char*> kFormulas[] = {
    {Formula::Floor, "FLOOR"},      {Formula::Ceil, "CEIL"},
    {Formula::Round, "ROUND"},      {Formula::Sqrt, "SQRT"},
    {Formula::Rsqrt, "RSQRT"},      {Formula::Exp, "EXP"},
    {Formula::Log, "LOG"},          {Formula::Sin, "SIN"},
    {Formula::Cos, "COS"},          {Formula::Elu, "ELU"},
    {Formula::Abs, "ABS"},          {Formula::Sign, "SIGN"},
    {Formula::Convert, "CAST"},     {Formula::FloorDivide, "FLOOR_DIV"},
    {Formula::Modulo, "FLOOR_MOD"}, {Formula::Power, "POW"},
    {Formula::Maximum, "MAXIMUM"},  {Formula::Minimum, "MINIMUM"},
    {Formula::Equal, "EQUAL"},      {Formula::NotEqual, "NOT_EQUAL"},
    {Formula::Less, "LESS"},        {Formula::LessOrEqual, "LESS_EQUAL"},
    {Formula::Select, "SELECT_V2"},
};

std::optional<int> code_of(const Activation& activation) {
  for (int code = 0; code < static_cast<int>(std::size(schema::kFusedActivations)); ++code) {
    const Activation& known = schema::kFusedActivations[code];
    if (activation.kind == known.kind && activation.lower == known.lower && activation.upper == known.upper) {
      return code;
    }
  }
  return std::nullopt;
}

/// Each `say` gives nothing for parameters that TFLite cannot express.
class Speller {
 public:
  Speller(decompositions::Builder& b, const graph::Node& node) : b_(b), in_(node.inputs), out_(node.outputs[0]) {}

  template <class... Ops>
  Said say_any(const graph::Operation& operation) {
    Said said;
    ((said = operation.as<Ops>() != nullptr ? say(*operation.as<Ops>()) : said), ...);
    return is_expressible_ ? said : std::nullopt;
  }

  std::vector<ExportedNode> earlier_steps;

 private:
  ValueId list(const Dims& dims) { return b_.indices({dims.begin(), dims.end()}); }

  Option fused(schema::Byte field, const Activation& activation) {
    is_expressible_ &= can_fuse(activation);
    return {field, code_of(activation).value_or(0)};
  }

  std::vector<Option> window(const Size2D& stride, const Padding2D& padding, std::vector<Option> options) {
    using namespace schema::window;
    is_expressible_ &= padding.top + padding.bottom + padding.left + padding.right == 0;
    options.insert(options.end(),
                   {{kIsValidPadding, !padding.is_same}, {kStrideX, stride.width}, {kStrideY, stride.height}});
    return options;
  }

  Said say(const op::Convolution& op) {
    using namespace schema::conv;
    const std::vector<Option> own{
        fused(kActivation, op.activation), {kDilationX, op.dilation.width}, {kDilationY, op.dilation.height}};
    return ExportedNode{"CONV_2D", in_, 1, window(op.stride, op.padding, own)};
  }

  Said say(const op::DepthwiseConvolution& op) {
    using namespace schema::depthwise;
    const std::vector<Option> own{{kMultiplier, b_.shape(out_)[3] / std::max(b_.shape(in_[0])[3], 1)},
                                  fused(kActivation, op.activation),
                                  {kDilationX, op.dilation.width},
                                  {kDilationY, op.dilation.height}};
    return ExportedNode{"DEPTHWISE_CONV_2D", in_, 2, window(op.stride, op.padding, own)};
  }

  Said say(const op::Deconvolution& op) {
    return ExportedNode{"TRANSPOSE_CONV",
                        {list(b_.shape(out_)), in_[1], in_[0], in_[2]},
                        49,
                        window(op.stride, op.padding, {fused(schema::conv::kActivation, op.activation)})};
  }

  Said say(const op::FullyConnected& op) {
    using namespace schema::dense;
    std::vector<Option> options{fused(kActivation, op.activation), {kKeepDims, op.keep_dims}};
    // A zero point gives an input that lies to one side, as behind GELU, twice the steps.
    if (is_float(b_.type(in_[0])) && !is_float(b_.type(in_[1]))) options.emplace_back(kInputIsAsymmetric, true);
    return ExportedNode{"FULLY_CONNECTED", in_, 8, options};
  }

  Said say(const op::MatMul& op) {
    using namespace schema::matmul;
    return ExportedNode{"BATCH_MATMUL", in_, 101, {{kTransposeA, op.transpose_a}, {kTransposeB, op.transpose_b}}};
  }

  Said say(const op::Pooling& op) {
    using namespace schema::pool;
    using Kind = op::Pooling::Kind;
    is_expressible_ &= op.kind != Kind::Sum && !op.is_global;
    const char* name = op.kind == Kind::Max ? "MAX_POOL_2D" : op.kind == Kind::L2 ? "L2_POOL_2D" : "AVERAGE_POOL_2D";
    const std::vector<Option> own{
        {kWidth, op.window.width}, {kHeight, op.window.height}, fused(kActivation, op.activation)};
    return ExportedNode{name, in_, 5, window(op.stride, op.padding, own)};
  }

  // Left to its default, the second option would give power-of-two int16 another rounding.
  ExportedNode sum(const char* name, int options_kind, const Activation& activation) {
    return {name, in_, options_kind, {fused(schema::kArithmeticActivation, activation), {schema::kSumOnlyShifts, 0}}};
  }
  Said say(const op::Add& op) { return sum("ADD", 11, op.activation); }
  Said say(const op::Subtract& op) { return sum("SUB", 28, op.activation); }
  Said say(const op::Multiply& op) {
    return ExportedNode{"MUL", in_, 21, {fused(schema::kArithmeticActivation, op.activation)}};
  }
  Said say(const op::PRelu& /*op*/) { return ExportedNode{"PRELU", in_}; }
  Said say(const op::Quantize& /*op*/) { return ExportedNode{"QUANTIZE", in_}; }
  Said say(const op::Dequantize& /*op*/) { return ExportedNode{"DEQUANTIZE", in_}; }
  Said say(const op::Softmax& op) { return ExportedNode{"SOFTMAX", in_, 9, {{schema::kSoftmaxBeta, op.beta}}}; }

  Said say(const Activation& op) {
    using Kind = Activation::Kind;
    if (op.kind == Kind::LeakyRelu) return ExportedNode{"LEAKY_RELU", in_, 75, {{schema::kLeakySlope, op.slope}}};
    if (op.kind == Kind::Logistic) return ExportedNode{"LOGISTIC", in_};
    if (op.kind == Kind::Tanh) return ExportedNode{"TANH", in_};
    if (op.kind == Kind::HardSwish) return ExportedNode{"HARD_SWISH", in_};
    is_expressible_ &= can_fuse(op) && op.lower == 0;
    return ExportedNode{op.upper == 6 ? "RELU6" : "RELU", in_};
  }

  Said say(const ops::Evaluate& op) {
    const Formula formula = op.formula;
    if (formula == Formula::Add) return say(op::Add{});
    if (formula == Formula::Subtract) return say(op::Subtract{});
    if (formula == Formula::Multiply) return say(op::Multiply{});
    if (formula == Formula::Divide) return ExportedNode{"DIV", in_, 29};
    if (formula == Formula::Gelu || formula == Formula::GeluByTanh) {
      return ExportedNode{"GELU", in_, 116, {{schema::kGeluIsByTanh, formula == Formula::GeluByTanh}}};
    }
    if (is_bitwise(formula) && b_.type(out_) == DataType::Bool) {
      return ExportedNode{formula == Formula::And  ? "LOGICAL_AND"
                          : formula == Formula::Or ? "LOGICAL_OR"
                                                   : "NOT_EQUAL",
                          in_};
    }
    for (const auto& [known, name] : kFormulas) {
      if (formula == known) return ExportedNode{name, in_};
    }
    return std::nullopt;
  }

  template <class Op>
  ExportedNode reduction(const char* name, const Op& op) {
    return {name, {in_[0], list(op.axes)}, 27, {{schema::kReducerKeepDims, op.keep_dims}}};
  }
  Said say(const op::ReduceMean& op) { return reduction("MEAN", op); }
  Said say(const ops::ReduceSum& op) { return reduction("SUM", op); }
  Said say(const ops::Reduce& op) {
    const bool is_logic = b_.type(out_) == DataType::Bool;
    if (op.formula == Formula::Maximum) return reduction(is_logic ? "REDUCE_ANY" : "REDUCE_MAX", op);
    if (op.formula == Formula::Minimum) return reduction(is_logic ? "REDUCE_ALL" : "REDUCE_MIN", op);
    return reduction(op.formula == Formula::Add ? "SUM" : "REDUCE_PROD", op);
  }

  // TFLite's drops the axis.
  Said say(const ops::TopK& op) {
    is_expressible_ &= op.count == 1 && !op.last_wins_ties;
    const int axis = b_.axis(in_[0], op.axis);
    const Shape others = without_axis(b_.shape(out_), axis);
    const ValueId best = b_.graph().add_value({"", TensorInfo(others, DataType::S32)});
    earlier_steps.push_back({op.greatest ? "ARG_MAX" : "ARG_MIN",
                             {in_[0], list({axis})},
                             op.greatest ? 40 : 57,
                             {{schema::kPositionType, type_code(DataType::S32)}},
                             best});
    return ExportedNode{"RESHAPE", {best, list(b_.shape(out_))}};
  }

  Said say(const op::Scale& op) {
    using Interpolation = op::Scale::Interpolation;
    is_expressible_ &= op.interpolation != Interpolation::Area;
    const bool corners = op.sampling == op::Scale::Sampling::AlignCorners;
    const bool centres = op.sampling == op::Scale::Sampling::HalfPixel;
    const std::vector<ValueId> inputs{in_[0], list({op.size.height, op.size.width})};
    if (op.interpolation == Interpolation::Nearest) {
      using namespace schema::nearest;
      return ExportedNode{"RESIZE_NEAREST_NEIGHBOR", inputs, 74, {{kAlignCorners, corners}, {kHalfPixel, centres}}};
    }
    using namespace schema::bilinear;
    return ExportedNode{"RESIZE_BILINEAR", inputs, 15, {{kAlignCorners, corners}, {kHalfPixel, centres}}};
  }

  Said say(const op::Concatenate& op) {
    return ExportedNode{"CONCATENATION", in_, 10, {{schema::concatenation::kAxis, b_.axis(out_, op.axis)}}};
  }
  Said say(const op::Reshape& /*op*/) { return ExportedNode{"RESHAPE", {in_[0], list(b_.shape(out_))}}; }
  Said say(const op::ExpandDims& /*op*/) { return say(op::Reshape{}); }
  Said say(const ops::Broadcast& op) { return ExportedNode{"BROADCAST_TO", {in_[0], list(op.shape)}}; }
  Said say(const op::Permute& op) {
    Dims order;
    for (const int axis : op.order) order.push_back(b_.axis(out_, axis));
    return ExportedNode{"TRANSPOSE", {in_[0], list(order)}};
  }
  Said say(const ops::Gather& op) {
    if (b_.type(in_[0]) == DataType::QSYMM8_PER_CHANNEL) return ExportedNode{"EMBEDDING_LOOKUP", {in_[1], in_[0]}};
    return ExportedNode{"GATHER", in_, 23, {{schema::gather::kAxis, b_.axis(in_[0], op.axis)}}};
  }

  Said say(op::StridedSlice op) {
    const Shape shape = b_.shape(in_[0]);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (axis == op.begin.rank()) op.begin.push_back(0);
      if (axis == op.end.rank()) op.end.push_back(shape[axis]);
      if (axis == op.step.rank()) op.step.push_back(1);
      for (Dims* bound : {&op.begin, &op.end}) {
        (*bound)[axis] = std::clamp((*bound)[axis], -shape[axis] - 1, shape[axis]);
      }
    }
    return ExportedNode{"STRIDED_SLICE", {in_[0], list(op.begin), list(op.end), list(op.step)}, 32};
  }

  Said say(const op::Pad& op) {
    using Border = op::Pad::Border;
    is_expressible_ &= op.border != Border::Edge;
    std::vector<double> sides;
    for (int axis = 0; axis < op.before.rank(); ++axis) {
      for (const Dims& side : {op.before, op.after}) sides.push_back(side[axis]);
    }
    const ValueId amounts = b_.constant(TensorInfo({op.before.rank(), 2}, DataType::S32), sides);
    if (op.border != Border::Constant) {
      return ExportedNode{
          "MIRROR_PAD", {in_[0], amounts}, 77, {{schema::kMirrorIsSymmetric, op.border == Border::Symmetric}}};
    }
    if (op.value == 0) return ExportedNode{"PAD", {in_[0], amounts}};
    return ExportedNode{"PADV2", {in_[0], amounts, b_.scalar(op.value, out_)}};
  }

  decompositions::Builder& b_;
  const std::vector<ValueId>& in_;
  ValueId out_;
  bool is_expressible_ = true;
};

}  // namespace

bool can_fuse(const Activation& activation) { return code_of(activation).has_value(); }

Result<std::vector<ExportedNode>> export_node(graph::Graph& graph, const graph::Node& node) {
  if (node.operation.as<op::Lambda>() != nullptr) {
    return unsupported("it runs only on the host, as custom operators, arithmetic on doubles and some cells do");
  }
  decompositions::Builder b(graph, "");
  Speller speller(b, node);
  Said said = speller.say_any<Activation, op::Add, op::Concatenate, op::Convolution, op::Deconvolution,
                              op::DepthwiseConvolution, op::Dequantize, op::ExpandDims, op::FullyConnected, op::MatMul,
                              op::Multiply, op::Pad, op::Permute, op::Pooling, op::PRelu, op::Quantize, op::ReduceMean,
                              op::Reshape, op::Scale, op::Softmax, op::StridedSlice, op::Subtract, ops::Broadcast,
                              ops::Evaluate, ops::Gather, ops::TopK, ops::Reduce, ops::ReduceSum>(node.operation);
  TREFOIL_TRY(b.status());
  if (!said) return unsupported("no TFLite operator is written for it");
  said->output = node.outputs[0];
  speller.earlier_steps.push_back(std::move(*said));
  std::vector<ExportedNode> steps;
  for (ExportedNode& step : speller.earlier_steps) {
    TREFOIL_LET(fitted, fit_kernel_limits(graph, std::move(step)));
    steps.insert(steps.end(), fitted.begin(), fitted.end());
  }
  return steps;
}

}  // namespace trefoil::tflite
