// Pooling and resizing.
#include "backend/tables.h"
#include "opencl/kernels.h"
#include "opencl/launch.h"

namespace trefoil::opencl {

static_assert(sizeof(ResizeSample) == 16 && kResizeFractionBits == 14, "as in resize.cl");

Result<KernelPointer> make_pool(OpenCLDevice& device, const PoolPlan& plan, const std::string& name) {
  const std::int32_t items = lane_items(plan.batch * plan.y.output * plan.x.output, plan.channels);
  const auto kind = static_cast<cl_int>(plan.kind);
  TREFOIL_LET(launch, Launch::make(device, typed(sources::pool, plan.type), "pool", items, kind, plan.y, plan.x,
                                   plan.channels, plan.stage));
  return single_launch(name, std::move(launch), 0);
}

Result<KernelPointer> make_resize(OpenCLDevice& device, const ResizePlan& plan, const std::string& name) {
  const std::int32_t items = lane_items(plan.batch * plan.y.output * plan.x.output, plan.channels);
  const auto interpolation = static_cast<cl_int>(plan.interpolation);
  const cl_int2 input_size{{plan.y.input, plan.x.input}};
  const cl_int2 output_size{{plan.y.output, plan.x.output}};
  TREFOIL_LET(launch, Launch::make(device, typed(sources::resize, plan.type), "resize", items, interpolation,
                                   input_size, output_size, plan.channels, make_table(plan)));
  return single_launch(name, std::move(launch), 0);
}

}  // namespace trefoil::opencl
