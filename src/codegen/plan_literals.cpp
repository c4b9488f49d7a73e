// Plans as constants in flash.
#include "codegen/literals.h"
#include "core/error.h"

namespace trefoil::codegen {
namespace {

/// The statements that fill in a plan.
class Fields {
 public:
  template <class Value>
  void set(const std::string& field, const Value& value) {
    text_ += join({"  plan.", field, " = ", export_node(value), ";\n"});
  }
  void set(const std::string& field, const Loop& loop) {
    for (int level = 0; level < loop.rank(); ++level) {
      const auto& [extent, strides] = loop.axis(level);
      text_ += join({"  plan.", field, ".append(", extent, ", ", list({strides[0], strides[1], strides[2]}), ");\n"});
    }
  }
  /// `names` are the enumeration's, in order.
  template <class Enum>
  void choose(const std::string& field, const char* type, Enum value, std::initializer_list<const char*> names) {
    text_ += join({"  plan.", field, " = ", type, "::", names.begin()[static_cast<int>(value)], ";\n"});
  }

  const std::string& text() const { return text_; }

 private:
  static std::string list(std::initializer_list<Text> items) {
    std::string text;
    for (const Text& item : items) text += join({text.empty() ? "{" : ", ", item});
    return text + "}";
  }

  static std::string export_node(bool value) { return value ? "true" : "false"; }
  static std::string export_node(std::int32_t value) { return literals(DataType::S32, &value, 1)[0]; }
  static std::string export_node(std::uint64_t value) { return join({value, "U"}); }
  static std::string export_node(float value) { return literal(value); }
  static std::string export_node(Multiplier factor) { return literal(factor); }
  static std::string export_node(DataType type) { return join({"DataType::", type}); }
  static std::string export_node(Formula formula) { return join({"Formula::", to_string(formula)}); }
  static std::string export_node(const QuantizationInfo& q) { return list({export_node(q.scale()), q.zero_point()}); }
  static std::string export_node(const Encoding& e) {
    return list({export_node(e.type), export_node(e.scale), e.zero_point});
  }
  static std::string export_node(const ResizePlan::Axis& axis) { return list({axis.input, axis.output}); }
  static std::string export_node(const ConvolutionPlan::WeightStrides& s) { return list({s.output, s.tap, s.input}); }
  static std::string export_node(const WindowAxis& axis) {
    return join({"{/*input*/ ", axis.input, ", /*output*/ ", axis.output, ", /*size*/ ", axis.size, ", /*stride*/ ",
                 axis.stride, ", /*dilation*/ ", axis.dilation, ", /*padding*/ ", axis.padding, "}"});
  }
  static std::string export_node(const OutputStage& stage) {
    return join({"{", export_node(stage.lower), ", ", export_node(stage.upper), ", /*zero point*/ ", stage.zero_point,
                 ", ", export_node(stage.min), ", ", export_node(stage.max), "}"});
  }
  static std::string export_node(const WeightedSum& sum) {
    return list({list({sum.lifts[0], sum.lifts[1]}), list({sum.weights[0], sum.weights[1]}), sum.shift});
  }

  std::string text_;
};

// Each returns the name of the plan's type.
const char* fill(Fields& fields, const ConvolutionPlan& plan, const std::string& in = "") {
  fields.set(in + "batch", plan.batch);
  fields.set(in + "y", plan.y);
  fields.set(in + "x", plan.x);
  if (plan.transposed) fields.set(in + "transposed", true);
  fields.set(in + "groups", plan.groups);
  fields.set(in + "group_inputs", plan.group_inputs);
  fields.set(in + "group_outputs", plan.group_outputs);
  fields.set(in + "weight_strides", plan.weight_strides);
  fields.set(in + "input", plan.input);
  if (plan.weight_quantization.zero_point() != 0) fields.set(in + "weight_quantization", plan.weight_quantization);
  fields.set(in + "bias_type", plan.bias_type);
  fields.set(in + "stage", plan.stage);
  return "ConvolutionPlan";
}

const char* fill(Fields& fields, const MatMulPlan& plan) {
  fields.set("batches", plan.batches);
  fields.set("transpose_a", plan.transpose_a);
  fill(fields, plan.product, "product.");
  return "MatMulPlan";
}

const char* fill(Fields& fields, const BinaryPlan& plan) {
  fields.choose("kind", "BinaryPlan::Kind", plan.kind, {"Add", "Subtract", "Multiply", "PRelu"});
  fields.set("loop", plan.loop);
  fields.set("stage", plan.stage);
  if (plan.negatives != BinaryPlan::Negatives::Keep) {
    fields.choose("negatives", "BinaryPlan::Negatives", plan.negatives, {"Keep", "Leak", "Slopes"});
    fields.set("leak", plan.leak);
    fields.set("sum", plan.sum);
    fields.set("negative_sum", plan.negative_sum);
  }
  if (!is_quantized(plan.type)) return "BinaryPlan";
  for (int i = 0; i < 3; ++i) fields.set(join({"zero_points[", i, "]"}), plan.zero_points[i]);
  fields.set("headroom", plan.headroom);
  for (int i = 0; i < 2; ++i) fields.set(join({"input_factors[", i, "]"}), plan.input_factors[i]);
  fields.set("factor", plan.factor);
  fields.set("negative_factor", plan.negative_factor);
  return "BinaryPlan";
}

const char* fill(Fields& fields, const MapPlan& plan) {
  fields.choose("method", "MapPlan::Method", plan.method,
                {"Copy", "Fill", "Real", "Quantize", "Dequantize", "Lookup", "Rescale", "HardSwish", "Interpolate"});
  fields.set("loop", plan.loop);
  fields.set("input_offset", plan.input_offset);
  fields.set("output_offset", plan.output_offset);
  if (plan.method == MapPlan::Method::Fill) fields.set("fill", plan.fill);
  if (plan.method == MapPlan::Method::Fill || plan.method == MapPlan::Method::Copy) return "MapPlan";
  fields.set("input", plan.input);
  fields.set("output", plan.output);
  fields.choose("function", "Activation::Kind", plan.function,
                {"Clamp", "LeakyRelu", "Logistic", "Tanh", "HardSwish", "Swish", "Gelu", "Softplus", "Elu", "Linear",
                 "HardSigmoid", "Square", "Sqrt"});
  fields.set("slope", plan.slope);
  fields.set("intercept", plan.intercept);
  fields.set("stage", plan.stage);
  fields.set("factor", plan.factor);
  fields.set("negative_factor", plan.negative_factor);
  fields.set("table_shift", plan.table_shift);
  if (plan.ties_to_even) fields.set("ties_to_even", true);
  return "MapPlan";
}

const char* fill(Fields& fields, const PoolPlan& plan) {
  fields.choose("kind", "op::Pooling::Kind", plan.kind, {"Max", "Average", "Sum", "L2"});
  fields.set("batch", plan.batch);
  fields.set("y", plan.y);
  fields.set("x", plan.x);
  fields.set("channels", plan.channels);
  fields.set("stage", plan.stage);
  return "PoolPlan";
}

const char* fill(Fields& fields, const MeanPlan& plan) {
  fields.set("kept", plan.kept);
  fields.set("reduced", plan.reduced);
  fields.set("input", plan.input);
  if (plan.is_sum) fields.set("is_sum", true);
  fields.set("sum_shift", plan.sum_shift);
  fields.set("factor", plan.factor);
  fields.set("stage", plan.stage);
  return "MeanPlan";
}

const char* fill(Fields& fields, const SoftmaxPlan& plan) {
  fields.set("rows", plan.rows);
  fields.set("length", plan.length);
  fields.set("beta", plan.beta);
  fields.set("factor", plan.factor);
  fields.set("stage", plan.stage);
  return "SoftmaxPlan";
}

const char* fill(Fields& fields, const ResizePlan& plan) {
  fields.choose("interpolation", "op::Scale::Interpolation", plan.interpolation, {"Nearest", "Bilinear", "Area"});
  fields.set("batch", plan.batch);
  fields.set("y", plan.y);
  fields.set("x", plan.x);
  fields.set("channels", plan.channels);
  return "ResizePlan";
}

const char* fill(Fields& fields, const FormulaPlan& plan) {
  fields.set("formula", plan.formula);
  fields.set("loop", plan.loop);
  fields.set("result_type", plan.result_type);
  return "FormulaPlan";
}

const char* fill(Fields& fields, const ReducePlan& plan) {
  fields.set("formula", plan.formula);
  fields.set("kept", plan.kept);
  fields.set("reduced", plan.reduced);
  return "ReducePlan";
}

const char* fill(Fields& fields, const TopKPlan& plan) {
  fields.set("outer", plan.outer);
  fields.set("length", plan.length);
  fields.set("inner", plan.inner);
  fields.set("count", plan.count);
  fields.set("greatest", plan.greatest);
  fields.set("last_wins_ties", plan.last_wins_ties);
  return "TopKPlan";
}

const char* fill(Fields& fields, const GatherPlan& plan) {
  fields.set("outer", plan.outer);
  fields.set("length", plan.length);
  fields.set("row_bytes", plan.row_bytes);
  fields.set("count", plan.count);
  fields.choose("range", "IndexRange", plan.range, {"Unchecked", "Signed", "NonNegative"});
  return "GatherPlan";
}

const char* fill(Fields& fields, const ScatterPlan& plan) {
  fields.set("length", plan.length);
  fields.set("inner", plan.inner);
  fields.set("count", plan.count);
  fields.set("replaces", plan.replaces);
  fields.set("formula", plan.formula);
  return "ScatterPlan";
}

const char* fill(Fields& fields, const RecurrentPlan& plan, const std::string& in = "") {
  fields.choose(in + "kind", "RecurrentPlan::Kind", plan.kind, {"Rnn", "Gru", "Lstm"});
  fields.set(in + "batch", plan.batch);
  fields.set(in + "steps", plan.steps);
  fields.set(in + "depth", plan.depth);
  fields.set(in + "units", plan.units);
  fields.set(in + "gates", plan.gates);
  fields.set(in + "time_major", plan.time_major);
  fields.set(in + "is_linear", plan.is_linear);
  fields.set(in + "cell_clip", plan.cell_clip);
  fields.set(in + "stage", plan.stage);
  if (!is_quantized(plan.type)) return "RecurrentPlan";
  fields.set(in + "input_zero_point", plan.input_zero_point);
  for (int gate = 0; gate < RecurrentPlan::kMaxGates; ++gate) {
    fields.set(join({in, "input_factors[", gate, "]"}), plan.input_factors[gate]);
    fields.set(join({in, "state_factors[", gate, "]"}), plan.state_factors[gate]);
  }
  fields.set(in + "cell_fraction_bits", plan.cell_fraction_bits);
  fields.set(in + "cell_limit", plan.cell_limit);
  fields.set(in + "factor", plan.factor);
  return "RecurrentPlan";
}

const char* fill(Fields& fields, const ExtendedLstmPlan& plan) {
  fill(fields, plan.lstm, "lstm.");
  fields.set("cells", plan.cells);
  fields.set("projection_clip", plan.projection_clip);
  if (!is_quantized(plan.lstm.type)) return "ExtendedLstmPlan";
  for (int gate = 0; gate < RecurrentPlan::kMaxGates; ++gate) {
    fields.set(join({"peephole_factors[", gate, "]"}), plan.peephole_factors[gate]);
    fields.set(join({"norm_factors[", gate, "]"}), plan.norm_factors[gate]);
    fields.set(join({"fallback_variances[", gate, "]"}), plan.fallback_variances[gate]);
  }
  fields.set("hidden", plan.hidden);
  fields.set("projection_factor", plan.projection_factor);
  fields.set("projection_limit", plan.projection_limit);
  return "ExtendedLstmPlan";
}

const char* fill(Fields& fields, const SvdfPlan& plan) {
  fields.set("batch", plan.batch);
  fields.set("depth", plan.depth);
  fields.set("units", plan.units);
  fields.set("rank", plan.rank);
  fields.set("memory", plan.memory);
  fields.set("input_zero_point", plan.input_zero_point);
  fields.set("feature_factor", plan.feature_factor);
  fields.set("factor", plan.factor);
  fields.set("stage", plan.stage);
  return "SvdfPlan";
}

const char* fill(Fields& fields, const RequantizePlan& plan) {
  fields.set("count", plan.count);
  fields.set("input_zero_point", plan.input_zero_point);
  fields.set("output_zero_point", plan.output_zero_point);
  fields.set("factor", plan.factor);
  return "RequantizePlan";
}

}  // namespace

std::string define(const std::string& name, const Plan& plan) {
  Fields fields;
  const char* type = std::visit([&](const auto& each) { return fill(fields, each); }, plan);
  return join(
      {"constexpr ", type, " ", name, " = [] {\n  ", type, " plan;\n", fields.text(), "  return plan;\n}();\n"});
}

}  // namespace trefoil::codegen
