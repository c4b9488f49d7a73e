#pragma once

#include "runtime/binding.h"

namespace trefoil {

/// The kernel for an operator whose descriptors have been inferred.
///
/// Backends see only dense tensors that do not overlap, and need not have F16 and BF16 kernels for everything. What
/// does not fit is copied through the workspace: strided tensors, those as F32, and with `isolate_outputs` the outputs.
///
/// This is also the reshape step. `earlier` is then the kernel that the same layer had for another shape, and if it
/// packed weights, the new kernel has the same `packing` whenever such a kernel accepts the new shape. It then runs on
/// the persistent workspace that `earlier` prepared, and needs no `prepare` of its own.
Result<KernelPointer> make_kernel(const Binding& binding, const void* op, Device& device, Inputs inputs,
                                  Outputs outputs, bool isolate_outputs, const Kernel* earlier = nullptr);

}  // namespace trefoil
