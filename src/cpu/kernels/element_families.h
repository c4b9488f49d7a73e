// The element-wise kernels, table by table, for any vector type.
#pragma once

#include "cpu/kernels/binary.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/unary.h"

/// Defines the families, in namespace trefoil::simd. One file of each architecture does so.
#define TREFOIL_ELEMENT_FAMILIES(V, name)                                     \
  namespace {                                                                 \
  constexpr auto kAdd = addition_kernels<V>(name);                            \
  constexpr auto kSubtract = arithmetic_kernels<V, Function::Subtract>(name); \
  constexpr auto kMultiply = arithmetic_kernels<V, Function::Multiply>(name); \
  constexpr auto kPRelu = binary_kernels<V, Function::PRelu>(name);           \
  constexpr auto kCast = cast_kernels<V>(name);                               \
  constexpr auto kMap = unary_kernels<V>(name);                               \
  constexpr auto kOperand = operand_kernels<V>();                             \
  }                                                                           \
  constexpr Family<ElementKernel> kAdditions = family_of<kAdd>();             \
  constexpr Family<ElementKernel> kSubtractions = family_of<kSubtract>();     \
  constexpr Family<ElementKernel> kMultiplications = family_of<kMultiply>();  \
  constexpr Family<ElementKernel> kPRelus = family_of<kPRelu>();              \
  constexpr Family<ElementKernel> kCasts = family_of<kCast>();                \
  constexpr Family<ElementKernel> kUnary = family_of<kMap>();                 \
  constexpr Family<OperandKernel> kOperands = family_of<kOperand>();
