#include "opencl/variant.h"

namespace trefoil::opencl {

Grid depthwise_grid(const ConvolutionPlan& plan, Tile tile) {
  return {divide_up(plan.output_channels(), tile.channels),
          plan.batch * plan.y.output * divide_up(plan.x.output, tile.pixels)};
}

Result<KernelPointer> make_depthwise(const Job& job) {
  const ConvolutionPlan& plan = job.plan.convolution;
  const Tile tile = job.variant.tile;
  ProgramSource program = with_epilogue(sources::depthwise, job.plan, tile.channels);
  program.options += join({" -DTILE=", tile.pixels});
  if (job.variant.method == Variant::Method::SlidingDepthwise) {
    program.options += join({" -DWIDTH=", plan.x.size, " -DSTRIDE=", plan.x.stride});
  }
  const Work work = Work(depthwise_grid(plan, tile), job.work_group).taking(2 * tile_steps(tile, plan.taps()));
  TREFOIL_LET(launch, Launch::make(job.device, program, "depthwise", work, plan.y, plan.x,
                                   divide_up(plan.x.output, tile.pixels), plan.groups, plan.group_outputs,
                                   Epilogue(job.plan), factor_table(plan)));
  const EpilogueInputs operands(job.plan);
  return single_launch(job.variant.name(), std::move(launch), 0, 1, 2, operands.addend, operands.slopes);
}

}  // namespace trefoil::opencl
