// The kernels of ops/general_plans.h, and the activations that share their code, for any vector type.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/folds.h"
#include "cpu/kernels/ranks.h"

/// Defines the families, in namespace trefoil::simd. One file of each architecture does so.
#define TREFOIL_GENERAL_FAMILIES(V, name)                                                                             \
  namespace {                                                                                                         \
  constexpr auto kActivation = activation_kernels<V, V::Floats>(name) + activation_kernels<V, V::StoredHalves>(name); \
  constexpr auto kFormula = formula_kernels<V>(name) + convert_kernels<V>(name);                                      \
  constexpr auto kFold = fold_kernels<V>(name);                                                                       \
  constexpr auto kRank = rank_kernels<V>(name);                                                                       \
  }                                                                                                                   \
  constexpr Family<ElementKernel> kActivations = family_of<kActivation>();                                            \
  constexpr Family<ElementKernel> kFormulas = family_of<kFormula>();                                                  \
  constexpr Family<FoldKernel> kFolds = family_of<kFold>();                                                           \
  constexpr Family<RankKernels> kRanks = family_of<kRank>();
