#include "cpu/cpu.h"

#include "backend/host_device.h"
#include "backend/reference_rows.h"

namespace trefoil::cpu {

struct CpuDevice : HostDevice {
  Backend backend() const override { return Backend::Cpu; }
};
Result<std::shared_ptr<Device>> open_device(const ContextOptions&) { return std::shared_ptr<Device>(new CpuDevice); }

template <class Plan>
KernelTable<Plan> kernel_table(Device&) { return {reference_row<Plan>()}; }

template KernelTable<ConvolutionPlan> kernel_table(Device&);
template KernelTable<MatMulPlan> kernel_table(Device&);
template KernelTable<BinaryPlan> kernel_table(Device&);
template KernelTable<MapPlan> kernel_table(Device&);
template KernelTable<PoolPlan> kernel_table(Device&);
template KernelTable<MeanPlan> kernel_table(Device&);
template KernelTable<SoftmaxPlan> kernel_table(Device&);
template KernelTable<ResizePlan> kernel_table(Device&);
}
