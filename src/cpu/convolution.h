// The ways to run a convolution. Each adds its candidates, whose costs are rough cycles.
#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

void add_gemm_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device, bool may_keep_sums);
void add_depthwise_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);
void add_scattered_candidate(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);
/// For a transposed layer on planes, with `direct` doing its product.
Candidate<PlanarPlan> scattered_candidate(const Candidate<PlanarPlan>& direct, const CpuDevice& device);
void add_winograd_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device);

/// A candidate's kernel, which for a deep layer first makes sure that the weights at hand cannot overflow its sums.
Result<KernelPointer> make_without_overflow(const Candidate<ConvolutionPlan>& candidate, const ConvolutionPlan& plan,
                                            const std::string& name);

double gemm_cycles(const CpuDevice& device, const simd::GemmKernel& kernel, size_t rows, size_t columns, size_t depth);

}  // namespace trefoil::cpu
