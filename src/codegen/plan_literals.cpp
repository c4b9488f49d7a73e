// Plans as constants in flash. Each plan lists its own fields, with TREFOIL_FIELDS. The small structs inside plans are
// taken apart by structured bindings, so a field that is added to either cannot be forgotten here.
#include <algorithm>
#include <sstream>
#include <type_traits>

#include "codegen/literals.h"
#include "core/error.h"

namespace trefoil::codegen {
namespace {

template <class T>
constexpr std::string_view kPlanName{};
#define TREFOIL_NAME_PLAN(Plan) \
  template <>                   \
  constexpr std::string_view kPlanName<Plan> = #Plan;
TREFOIL_PLANS(TREFOIL_NAME_PLAN)

/// The statements that fill in a plan, one for each field.
class Assignments {
 public:
  template <class Plan>
  explicit Assignments(const Plan& plan) {
    assign("plan", plan);
  }

  const std::vector<std::string>& statements() const { return statements_; }

 private:
  template <class Value>
  void assign(const std::string& target, const Value& value) {
    if constexpr (!kPlanName<Value>.empty()) {
      value.visit_fields([&](const char* names, const auto&... fields) {
        std::istringstream list(names);
        std::string name;
        ((std::getline(list >> std::ws, name, ','), assign(join({target, ".", name}), fields)), ...);
      });
    } else if constexpr (std::is_array_v<Value>) {
      for (std::size_t i = 0; i < std::size(value); ++i) assign(join({target, "[", i, "]"}), value[i]);
    } else if constexpr (std::is_enum_v<Value> && !std::is_same_v<Value, DataType> && !std::is_same_v<Value, Formula>) {
      // The number is safe, because firmware comes with a copy of the header that defines it.
      statements_.push_back(join({target, " = decltype(", target, "){", static_cast<int>(value), "}"}));
    } else {
      statements_.push_back(join({target, " = ", text(value)}));
    }
  }
  void assign(const std::string& target, const Loop& loop) {
    for (int level = 0; level < loop.rank(); ++level) {
      const auto& [extent, strides] = loop.axis(level);
      statements_.push_back(join({target, ".append(", extent, ", ", list({strides[0], strides[1], strides[2]}), ")"}));
    }
  }

  static std::string list(std::initializer_list<Text> items) {
    std::string joined;
    for (const Text& item : items) joined += join({joined.empty() ? "{" : ", ", item});
    return joined + "}";
  }

  static std::string text(bool value) { return value ? "true" : "false"; }
  static std::string text(std::int32_t value) { return literals(DataType::S32, &value, 1)[0]; }
  static std::string text(std::uint64_t value) { return join({value, "U"}); }
  static std::string text(float value) { return literal(value); }
  static std::string text(Multiplier factor) { return literal(factor); }
  static std::string text(DataType type) { return join({"DataType::", type}); }
  static std::string text(Formula formula) { return join({"Formula::", to_string(formula)}); }
  // Kernels read only the weights' zero point. Their scales, which may be one per channel, are in a table of factors.
  static std::string text(const QuantizationInfo& quantization) {
    return quantization.zero_point() == 0 ? "{}" : list({text(quantization.scale()), quantization.zero_point()});
  }
  static std::string text(const Encoding& encoding) {
    const auto& [type, scale, zero_point] = encoding;
    return list({text(type), text(scale), zero_point});
  }
  static std::string text(const ResizePlan::Axis& axis) {
    const auto& [input, output] = axis;
    return list({input, output});
  }
  static std::string text(const ConvolutionPlan::WeightStrides& strides) {
    const auto& [output, tap, input] = strides;
    return list({output, tap, input});
  }
  static std::string text(const WindowAxis& axis) {
    const auto& [input, output, size, stride, dilation, padding] = axis;
    return join({"{/*input*/ ", input, ", /*output*/ ", output, ", /*size*/ ", size, ", /*stride*/ ", stride,
                 ", /*dilation*/ ", dilation, ", /*padding*/ ", padding, "}"});
  }
  static std::string text(const OutputStage& stage) {
    const auto& [lower, upper, zero_point, min, max] = stage;
    return list({text(lower), text(upper), join({"/*zero point*/ ", zero_point}), text(min), text(max)});
  }
  static std::string text(const WeightedSum& sum) {
    const auto& [lifts, weights, shift] = sum;
    return list({list({lifts[0], lifts[1]}), list({weights[0], weights[1]}), shift});
  }

  std::vector<std::string> statements_;
};

template <class Plan>
std::string define_plan(const std::string& name, const Plan& plan) {
  const std::vector<std::string> defaults = Assignments(Plan{}).statements();
  const Assignments assignments(plan);
  std::string body;
  for (const std::string& statement : assignments.statements()) {
    if (std::find(defaults.begin(), defaults.end(), statement) == defaults.end()) body += "  " + statement + ";\n";
  }
  const std::string_view type = kPlanName<Plan>;
  return join({"constexpr ", type, " ", name, " = [] {\n  ", type, " plan;\n", body, "  return plan;\n}();\n"});
}

}  // namespace

std::string define(const std::string& name, const Plan& plan) {
  return std::visit([&](const auto& each) { return define_plan(name, each); }, plan);
}

}  // namespace trefoil::codegen
