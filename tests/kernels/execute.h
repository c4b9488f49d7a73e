#pragma once

#include "backend/kernel.h"
#include "kernels/case.h"
#include "kernels/fenced_memory.h"

namespace trefoil::test {

/// Prepares and runs a kernel, giving it no more than its contract promises, and returns the output.
/// Fails if it wrote to anything but that and its workspace. With `packer`, that kernel prepares in its place.
Result<Operand> execute(Device& device, const Kernel& kernel, const Layer& layer, Placement placement,
                        const Kernel* packer = nullptr);

}  // namespace trefoil::test
