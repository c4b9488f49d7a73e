// Which tables of micro-kernels a processor may use.
#include "cpu/kernels/families.h"

#include "cpu/processor.h"

namespace trefoil::cpu {
namespace {

using namespace simd;

template <class MicroKernel>
std::vector<const MicroKernel*> usable(std::initializer_list<std::pair<bool, Family<MicroKernel>>> families) {
  std::vector<const MicroKernel*> kernels;
  for (const auto& [can_run, family] : families) {
    if (!can_run) continue;
    for (const MicroKernel& kernel : family) kernels.push_back(&kernel);
  }
  return kernels;
}

}  // namespace

std::vector<const GemmKernel*> Processor::gemm() const {
  return usable<GemmKernel>({{has_matrix_product, kMatrixGemm},
                             {has_dot_product, kDotGemm},
                             {has_halves, kHalfGemm},
                             {has_vectors, kGemm},
                             {has_vectors, kInOrderGemm},
                             {has_avx512, kAvx512Gemm},
                             {has_vnni, kVnniGemm},
                             {has_avx_vnni, kAvxVnniGemm}});
}

std::vector<const DynamicKernel*> Processor::dynamic() const {
  return usable<DynamicKernel>({{has_matrix_product, kMatrixDynamic},
                                {has_dot_product, kDotDynamic},
                                {has_vectors, kDynamic},
                                {has_vectors, kInOrderDynamic},
                                {has_vnni, kVnniDynamic},
                                {has_avx_vnni, kAvxVnniDynamic}});
}

std::vector<const DepthwiseKernel*> Processor::depthwise() const {
  return usable<DepthwiseKernel>({{has_dot_product, kDotDepthwise},
                                  {has_halves, kHalfDepthwise},
                                  {has_vectors, kDepthwise},
                                  {has_avx512, kAvx512Depthwise},
                                  {has_vnni, kVnniDepthwise},
                                  {has_avx_vnni, kAvxVnniDepthwise}});
}

std::vector<const WinogradKernels*> Processor::winograd() const {
  return usable<WinogradKernels>({{has_avx512, kAvx512Winograd}, {has_vectors, kWinograd}});
}

std::vector<const IntegerWinogradKernel*> Processor::integer_winograd() const {
  return usable<IntegerWinogradKernel>({{has_vectors, kIntegerWinograd}});
}

std::vector<const PlanarKernel*> Processor::planar() const {
  return usable<PlanarKernel>({{has_avx512, kAvx512Planar}, {has_vectors, kPlanar}});
}

std::vector<const OperandKernel*> Processor::operands() const {
  return usable<OperandKernel>({{has_vectors, kOperands}});
}

std::vector<const TypeKernels*> Processor::reductions() const {
  return usable<TypeKernels>({{has_halves, kHalfReductions}, {has_vectors, kReductions}});
}

std::vector<const LowBitKernel*> Processor::low_bit() const {
  return usable<LowBitKernel>({{has_matrix_product && has_dot_product, kMatrixLowBit},
                               {has_dot_product, kDotLowBit},
                               {has_vnni, kVnniLowBit},
                               {has_vectors, kLowBit}});
}

std::vector<const LinearAttentionKernel*> Processor::linear_attention() const {
  return usable<LinearAttentionKernel>({{has_avx512, kAvx512LinearAttention}, {has_vectors, kLinearAttention}});
}

std::vector<const AttentionKernel*> Processor::attention() const {
  return usable<AttentionKernel>({{has_avx512, kAvx512Attention}, {has_vectors, kAttention}});
}

std::vector<const PanelKernel*> Processor::panels() const {
  return usable<PanelKernel>(
      {{has_dot_product, kDotPanelProducts}, {has_avx512, kAvx512PanelProducts}, {has_vectors, kPanelProducts}});
}

std::vector<const CellKernels*> Processor::cells() const { return usable<CellKernels>({{has_vectors, kCells}}); }

Processor::Elements Processor::additions() const {
  return usable<ElementKernel>({{has_halves, kHalfAdditions},
                                {has_avx512, kAvx512Additions},
                                {has_vectors, kByteAdditions},
                                {has_vectors, kAdditions}});
}

Processor::Elements Processor::subtractions() const {
  return usable<ElementKernel>({{has_halves, kHalfSubtractions},
                                {has_avx512, kAvx512Subtractions},
                                {has_vectors, kByteSubtractions},
                                {has_vectors, kSubtractions}});
}

Processor::Elements Processor::multiplications() const {
  return usable<ElementKernel>({{has_halves, kHalfMultiplications},
                                {has_avx512, kAvx512Multiplications},
                                {has_vectors, kByteMultiplications},
                                {has_vectors, kMultiplications}});
}

Processor::Elements Processor::prelus() const {
  return usable<ElementKernel>({{has_halves, kHalfPRelus}, {has_vectors, kBytePRelus}, {has_vectors, kPRelus}});
}

Processor::Elements Processor::casts() const { return usable<ElementKernel>({{has_vectors, kCasts}}); }
Processor::Elements Processor::formulas() const {
  return usable<ElementKernel>({{has_avx512, kAvx512Formulas}, {has_vectors, kFormulas}});
}

Processor::Elements Processor::unary() const {
  return usable<ElementKernel>(
      {{has_vbmi, kVbmiLookups}, {has_avx512, kAvx512Unary}, {has_vectors, kUnary}, {has_vectors, kActivations}});
}

std::vector<const FoldKernel*> Processor::folds() const { return usable<FoldKernel>({{has_vectors, kFolds}}); }
std::vector<const RankKernels*> Processor::ranks() const { return usable<RankKernels>({{has_vectors, kRanks}}); }

std::vector<const ShortSoftmaxKernel*> Processor::short_softmax() const {
  return usable<ShortSoftmaxKernel>({{has_avx512, kAvx512ShortSoftmax}, {has_vectors, kShortSoftmax}});
}

std::vector<const CameraKernels*> Processor::camera() const { return usable<CameraKernels>({{has_vectors, kCamera}}); }

}  // namespace trefoil::cpu
