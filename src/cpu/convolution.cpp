#include "cpu/convolution.h"

#include "backend/reference_rows.h"
#include "cpu/cpu.h"

namespace trefoil::cpu {

template <>
KernelTable<ConvolutionPlan> kernel_table(Device& device) {
  KernelTable<ConvolutionPlan> table{reference_row<ConvolutionPlan>()};
  add_gemm_rows(table, CpuDevice::of(device));
  add_depthwise_rows(table, CpuDevice::of(device));
  add_winograd_rows(table, CpuDevice::of(device));
  return table;
}

}  // namespace trefoil::cpu
