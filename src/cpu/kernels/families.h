// The tables of micro-kernels in neon/ and src/cpu/x86. Each is a symbol of its own, so that a program links only those
// that its layers use. Those of other architectures are empty.
#pragma once

#include <iterator>
#include <type_traits>

#include "core/build_options.h"
#include "cpu/kernels/camera_signatures.h"
#include "cpu/kernels/general_signatures.h"
#include "cpu/kernels/planar_signatures.h"
#include "cpu/kernels/recurrent_signatures.h"
#include "cpu/kernels/signatures.h"
#include "cpu/kernels/transformer_signatures.h"

#if defined(__x86_64__)
#define TREFOIL_ON_X86 extern const
#else
#define TREFOIL_ON_X86 inline constexpr
#endif
#ifdef TREFOIL_WITHOUT_AVXVNNI
#define TREFOIL_WITH_AVXVNNI inline constexpr
#else
#define TREFOIL_WITH_AVXVNNI TREFOIL_ON_X86
#endif
#if defined(__aarch64__)
#define TREFOIL_ON_AARCH64 extern const
#else
#define TREFOIL_ON_AARCH64 inline constexpr
#endif
#if defined(__aarch64__) || defined(__arm__)
#define TREFOIL_ON_ARM extern const
#else
#define TREFOIL_ON_ARM inline constexpr
#endif
#if defined(__aarch64__) || defined(__arm__) || defined(__x86_64__)
#define TREFOIL_ON_ALL extern const
#else
#define TREFOIL_ON_ALL inline constexpr
#endif

namespace trefoil::simd {

template <class Entry>
using Family = Span<const Entry>;

// In NEON or in AVX2.
TREFOIL_ON_ALL Family<GemmKernel> kGemm;
TREFOIL_ON_ALL Family<DynamicKernel> kDynamic;
TREFOIL_ON_ALL Family<DepthwiseKernel> kDepthwise;
TREFOIL_ON_ALL Family<WinogradKernels> kWinograd;
TREFOIL_ON_ALL Family<IntegerWinogradKernel> kIntegerWinograd;
TREFOIL_ON_ALL Family<PlanarKernel> kPlanar;
TREFOIL_ON_ALL Family<OperandKernel> kOperands;
TREFOIL_ON_ALL Family<TypeKernels> kReductions;
TREFOIL_ON_ALL Family<PanelKernel> kPanelProducts;
TREFOIL_ON_ALL Family<CellKernels> kCells;
TREFOIL_ON_ALL Family<LowBitKernel> kLowBit;
TREFOIL_ON_ALL Family<AttentionKernel> kAttention;
TREFOIL_ON_ALL Family<LinearAttentionKernel> kLinearAttention;
TREFOIL_ON_ALL Family<ElementKernel> kByteAdditions, kByteSubtractions;
TREFOIL_ON_ALL Family<ElementKernel> kAdditions, kSubtractions, kMultiplications, kPRelus, kCasts, kUnary;
TREFOIL_ON_ALL Family<ElementKernel> kActivations, kFormulas;
TREFOIL_ON_ALL Family<FoldKernel> kFolds;
TREFOIL_ON_ALL Family<RankKernels> kRanks;
TREFOIL_ON_ALL Family<ShortSoftmaxKernel> kShortSoftmax;
TREFOIL_ON_ALL Family<CameraKernels> kCamera;

TREFOIL_ON_X86 Family<GemmKernel> kAvx512Gemm;
TREFOIL_ON_X86 Family<DepthwiseKernel> kAvx512Depthwise;
TREFOIL_ON_X86 Family<WinogradKernels> kAvx512Winograd;
TREFOIL_ON_X86 Family<PlanarKernel> kAvx512Planar;
TREFOIL_ON_X86 Family<ElementKernel> kAvx512Unary, kAvx512Formulas, kAvx512Additions, kAvx512Multiplications;
TREFOIL_ON_X86 Family<ElementKernel> kAvx512Subtractions, kByteMultiplications, kVbmiLookups;
TREFOIL_ON_X86 Family<PanelKernel> kAvx512PanelProducts;
TREFOIL_ON_X86 Family<AttentionKernel> kAvx512Attention;
TREFOIL_ON_X86 Family<LinearAttentionKernel> kAvx512LinearAttention;
TREFOIL_ON_X86 Family<ShortSoftmaxKernel> kAvx512ShortSoftmax;
TREFOIL_ON_X86 Family<GemmKernel> kVnniGemm;
TREFOIL_ON_X86 Family<DynamicKernel> kVnniDynamic;
TREFOIL_ON_X86 Family<LowBitKernel> kVnniLowBit;
TREFOIL_ON_X86 Family<DepthwiseKernel> kVnniDepthwise;
TREFOIL_WITH_AVXVNNI Family<GemmKernel> kAvxVnniGemm;
TREFOIL_WITH_AVXVNNI Family<DynamicKernel> kAvxVnniDynamic;
TREFOIL_WITH_AVXVNNI Family<DepthwiseKernel> kAvxVnniDepthwise;

TREFOIL_ON_ARM Family<ElementKernel> kBytePRelus;

TREFOIL_ON_AARCH64 Family<GemmKernel> kInOrderGemm, kDotGemm, kMatrixGemm, kHalfGemm;
TREFOIL_ON_AARCH64 Family<DynamicKernel> kInOrderDynamic, kDotDynamic, kMatrixDynamic;
TREFOIL_ON_AARCH64 Family<DepthwiseKernel> kDotDepthwise, kHalfDepthwise;
TREFOIL_ON_AARCH64 Family<PanelKernel> kDotPanelProducts;
TREFOIL_ON_AARCH64 Family<LowBitKernel> kDotLowBit, kMatrixLowBit;
TREFOIL_ON_AARCH64 Family<TypeKernels> kHalfReductions;
TREFOIL_ON_AARCH64 Family<ElementKernel> kHalfAdditions, kHalfSubtractions, kHalfMultiplications, kHalfPRelus;

template <class Entry>
constexpr bool is_built(const Entry& kernel) {
  if constexpr (std::is_same_v<Entry, ElementKernel> || std::is_same_v<Entry, OperandKernel>) {
    return trefoil::is_built(kernel.input);
  } else if constexpr (std::is_same_v<Entry, WinogradKernels>) {
    return trefoil::is_built(DataType::F32);
  } else {
    const bool serves_unsigned = !std::is_same_v<Entry, TypeKernels> && kernel.type == DataType::QASYMM8_SIGNED;
    return trefoil::is_built(kernel.type) || (serves_unsigned && trefoil::is_built(DataType::QASYMM8));
  }
}

/// The kernels of a table whose types this build has. Nothing else refers to the others, so they are never compiled.
template <const auto& kTable>
struct BuiltKernels {
  using Entry = std::decay_t<decltype(*std::begin(kTable))>;

  constexpr BuiltKernels() {
    for (const Entry& kernel : kTable) {
      if (is_built(kernel)) kernels[count++] = kernel;
    }
  }

  Entry kernels[sizeof kTable / sizeof(Entry)]{};
  std::size_t count = 0;
};

template <const auto& kTable>
constexpr BuiltKernels<kTable> kBuiltKernels{};

template <const auto& kTable>
constexpr auto family_of() {
  return Family<typename BuiltKernels<kTable>::Entry>(kBuiltKernels<kTable>.kernels, kBuiltKernels<kTable>.count);
}

}  // namespace trefoil::simd
