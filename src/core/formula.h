#pragma once

#include <cstdint>

namespace trefoil {

/// What becomes of one element of each operand. Integers wrap, and dividing one by zero gives zero.
enum class Formula : std::uint8_t {
  // Of one float.
  Floor,
  Ceil,
  Round,  ///< ties to even
  Sqrt,
  Rsqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Gelu,
  GeluByTanh,
  Swish,
  Softplus,
  Elu,
  // Of one number.
  Abs,
  Sign,
  Square,
  /// To the output's type. Floats become integers towards zero, saturating, and NaN is 0. Bool is "not zero".
  Convert,
  // Of two numbers.
  Add,
  Subtract,
  Multiply,
  Divide,  ///< integers towards zero
  FloorDivide,
  Remainder,  ///< with the sign of a
  Modulo,     ///< with the sign of b
  Power,
  SquaredDifference,
  Maximum,  ///< these two pass NaN on
  Minimum,
  // Of two integers or Bools.
  And,
  Or,
  Xor,
  // Of two numbers, to Bool.
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  /// (Bool, a, b) -> a where it holds, else b
  Select,
};

constexpr int operand_count(Formula formula) {
  return formula <= Formula::Convert ? 1 : formula == Formula::Select ? 3 : 2;
}
constexpr bool is_only_for_floats(Formula formula) { return formula < Formula::Abs; }
constexpr bool is_bitwise(Formula formula) { return formula >= Formula::And && formula <= Formula::Xor; }
constexpr bool is_comparison(Formula formula) { return formula >= Formula::Equal && formula <= Formula::LessOrEqual; }
constexpr bool is_extremum(Formula formula) { return formula == Formula::Maximum || formula == Formula::Minimum; }

const char* to_string(Formula formula);

}  // namespace trefoil
