#include "core/formula.h"

#include <iterator>

namespace trefoil {

const char* to_string(Formula formula) {
  // clang-format off
  static constexpr const char* kNames[] = {
      "Floor", "Ceil", "Round", "Sqrt", "Rsqrt", "Exp", "Log", "Sin", "Cos", "Asin", "Acos", "Atan", "Sinh", "Cosh",
      "Asinh", "Acosh", "Atanh", "Erf", "Gelu", "GeluByTanh", "Swish", "Softplus", "Elu", "Abs", "Sign", "Square",
      "Convert", "Add", "Subtract", "Multiply", "Divide", "FloorDivide", "Remainder", "Modulo", "Power",
      "SquaredDifference", "Maximum", "Minimum", "And", "Or", "Xor", "Equal", "NotEqual", "Less", "LessOrEqual",
      "Select"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<std::size_t>(Formula::Select) + 1);
  return kNames[static_cast<int>(formula)];
}

}  // namespace trefoil
