// The kernels of ops/general_plans.h, and those that share their code, for any vector type.
#pragma once

#include "cpu/kernels/families.h"
#include "cpu/kernels/folds.h"
#include "cpu/kernels/long_formulas.h"
#include "cpu/kernels/ranks.h"
#include "cpu/kernels/short_softmax.h"

/// Defines the families, in namespace trefoil::simd. One file of each architecture does so.
#define TREFOIL_GENERAL_FAMILIES(V, name)                                                                \
  namespace {                                                                                            \
  constexpr auto kActivation = activation_kernels<V>(name);                                              \
  constexpr auto kFormula = formula_kernels<V>(name) + convert_kernels<V>(name) + long_kernels<V>(name); \
  constexpr auto kFold = fold_kernels<V>(name);                                                          \
  constexpr auto kSoftmax = kernels_of(ShortSoftmaxKernel{name, DataType::F32, 128, short_softmax<V>});  \
  constexpr auto kRank = rank_kernels<V>(name);                                                          \
  }                                                                                                      \
  constexpr Family<ElementKernel> kActivations = family_of<kActivation>();                               \
  constexpr Family<ElementKernel> kFormulas = family_of<kFormula>();                                     \
  constexpr Family<FoldKernel> kFolds = family_of<kFold>();                                              \
  constexpr Family<ShortSoftmaxKernel> kShortSoftmax = family_of<kSoftmax>();                            \
  constexpr Family<RankKernels> kRanks = family_of<kRank>();
