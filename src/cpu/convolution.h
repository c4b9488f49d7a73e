// The ways to run a convolution. Each adds its candidates, whose costs are rough cycles.
#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// The GEMM of a DynamicKernel takes a plan that keeps its sums, and finds its DynamicScale in this input.
/// With a batch, the images are single pixels, and have one each.
inline constexpr size_t kDynamicScaleInput = ops::FusedLayer::kScalesInput + 1;

/// The indirect GEMM with one micro-kernel, which other layers build their candidates on too.
struct Gemm {
  bool accepts(const ConvolutionPlan& plan) const;
  double cost(const ConvolutionPlan& plan) const;
  Result<KernelPointer> make(const ConvolutionPlan& plan, const std::string& name) const;
  std::string packing() const;

  const CpuDevice& device;
  const simd::GemmKernel& kernel;
};

void add_gemm_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);
void add_depthwise_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);
void add_scattered_candidate(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);
void add_winograd_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);
void add_integer_winograd_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);

/// What the cheapest candidate costs.
double convolution_cycles(Device& device, const ConvolutionPlan& plan);

/// For a deep layer, wraps a vector kernel in one that first makes sure that the weights at hand cannot overflow its
/// sums.
Result<KernelPointer> without_overflow(const ConvolutionPlan& plan, Result<KernelPointer> narrow);

// Winograd's method along one axis, which row_winograd.cpp explains.
bool suits_row_winograd(const simd::GemmKernel& kernel, const ConvolutionPlan& plan);
double row_winograd_cycles(const CpuDevice& device, const simd::GemmKernel& kernel,
                           const simd::WinogradKernels& transforms, const ConvolutionPlan& plan);
Result<KernelPointer> make_row_winograd(const std::string& name, const CpuDevice& device,
                                        const simd::GemmKernel& kernel, const simd::WinogradKernels& transforms,
                                        const ConvolutionPlan& plan);

// A transposed layer as a product followed by col2im, which scattered_convolution.cpp explains.
bool can_scatter(const ConvolutionPlan& plan);
double col2im_cycles(const ConvolutionPlan& plan);
ConvolutionPlan planar_product_of(const ConvolutionPlan& layer);
/// The whole layer's kernel, under the name of the product's.
Result<KernelPointer> with_col2im(const CpuDevice& device, const ConvolutionPlan& layer, KernelPointer product,
                                  bool is_planar);

double gemm_cycles(const CpuDevice& device, const simd::GemmKernel& kernel, size_t rows, size_t columns, size_t depth);

}  // namespace trefoil::cpu
