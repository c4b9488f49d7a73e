// All that the rest of Trefoil sees of the OpenCL backend.
#pragma once

#include <functional>
#include <memory>

#include "backend/kernel_table.h"
#include "opencl/tuning.h"

namespace trefoil::opencl {

/// Opens the driver and takes the device of the app's queue, else the first GPU, else the first device of any kind.
Result<std::shared_ptr<Device>> open_device(const ContextOptions& options = {});

// Below, `device` came from open_device.

/// The candidates for one plan.
template <class Plan>
KernelTable<Plan> kernel_table(Device& device);
TREFOIL_PRIMITIVE_PLANS(TREFOIL_DECLARE_KERNEL_TABLE)
TREFOIL_DECLARE_KERNEL_TABLE(FusedPlan)
TREFOIL_DECLARE_KERNEL_TABLE(LinearAttentionPlan)
TREFOIL_DECLARE_KERNEL_TABLE(RecurrentPlan)
TREFOIL_DECLARE_KERNEL_TABLE(RequantizePlan)
TREFOIL_DECLARE_KERNEL_TABLE(SvdfPlan)

/// The CPU device for the rest of a mixed network. It is opened on first use, by a function that the caller names so
/// that an app with no networks need not link it.
using DeviceOpener = Result<std::shared_ptr<Device>> (*)(const ContextOptions&);
Result<std::shared_ptr<Device>> cpu_beside(Device& device, DeviceOpener open_cpu);

/// Whether the epilogue of the convolution kernels applies all of them.
bool takes_post_ops(const FusedPlan& plan);
/// Whether a product takes the candidates of a dense layer.
bool is_dense_layer(const MatMulPlan& plan);
/// Every candidate that accepts a layer, the one that `configure` would take first and then the likeliest.
std::vector<Choice> candidate_choices(Device& device, const FusedPlan& plan);
/// The other work-groups that are worth a try.
std::vector<Choice> work_group_choices(Device& device, const FusedPlan& plan, const Choice& choice);
Result<KernelPointer> make_choice(Device& device, const FusedPlan& plan, const Choice& choice);
/// The same three for the other plans that are tuned, which are LowBitDensePlan and AttentionPlan.
template <class Plan>
std::vector<Choice> candidate_choices(Device& device, const Plan& plan);
template <class Plan>
std::vector<Choice> work_group_choices(Device& device, const Plan& plan, const Choice& choice);
template <class Plan>
Result<KernelPointer> make_choice(Device& device, const Plan& plan, const Choice& choice);
/// The tuning that the device was opened with, and on top of it the choices for these signatures.
std::string tuning_with(Device& device, const std::vector<std::pair<std::string, Choice>>& choices);

/// One kernel that must pass a check before it is used, with one of the programs that it has.
struct DriverCheck {
  std::string kernel;
  DataType type;
  const char* layer;  ///< the kind of layer, for people
  /// Runs the check, even if the cache has its result, and keeps the new one there. The device must outlive this.
  std::function<Status()> run;
};
/// Every such kernel of the device, on each common kind of layer that it accepts.
std::vector<DriverCheck> driver_checks(Device& device);
/// The driver's own version, which the device's description does not have.
std::string driver_version(Device& device);

}  // namespace trefoil::opencl
