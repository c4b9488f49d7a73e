// A pointwise float layer as CLBlast's product, and then our epilogue.
#include <optional>

#include "opencl/variant.h"

namespace trefoil::opencl {
namespace {

class ClblastConvolution final : public Kernel {
 public:
  ClblastConvolution(const Job& job, const Clblast::Product& product, Memory scratch, std::optional<Launch> finish)
      : Kernel(job.variant.name()),
        device_(job.device),
        epilogue_(job.plan),
        product_(product),
        scratch_(std::move(scratch)),
        finish_(std::move(finish)) {}

  Status run(const Arguments& arguments) const override {
    if (arguments.use != Arguments::Use::Bind) {
      TREFOIL_LET(event,
                  device_.clblast().multiply(device_.used_queue(), product_, arguments.input(0), arguments.input(1),
                                             arguments.output(0), static_cast<cl_mem>(scratch_.base.get())));
      device_.watch(event, "clblast");
    }
    return finish_ ? epilogue_.enqueue(*finish_, arguments) : Status();
  }

 private:
  OpenCLDevice& device_;
  EpilogueInputs epilogue_;
  Clblast::Product product_;
  Memory scratch_;  // CLBlast takes a whole buffer, not a piece of the workspace
  std::optional<Launch> finish_;
};

bool needs_epilogue(const FusedPlan& plan) {
  const OutputStage& stage = plan.convolution.stage;
  return !plan.post_ops.empty() || plan.convolution.bias_type != DataType::Unknown ||
         stage.lower != Activation{}.lower || stage.upper != Activation{}.upper;
}

}  // namespace

Result<KernelPointer> make_clblast(const Job& job) {
  const ConvolutionPlan& plan = job.plan.convolution;
  const std::int32_t rows = plan.batch * plan.y.output * plan.x.output;
  const Clblast::Product product{static_cast<std::size_t>(rows), static_cast<std::size_t>(plan.group_outputs),
                                 static_cast<std::size_t>(plan.group_inputs)};
  TREFOIL_LET(scratch_bytes, job.device.clblast().scratch_bytes(job.device.queue(), product));
  TREFOIL_LET(scratch, job.device.allocate(scratch_bytes));
  std::optional<Launch> finish;
  if (needs_epilogue(job.plan)) {
    TREFOIL_LET(launch, Launch::make(job.device, with_epilogue(sources::finish, job.plan, kLanes), "finish",
                                     lane_items(rows, plan.group_outputs), Epilogue(job.plan), factor_table(plan)));
    finish = std::move(launch);
  }
  return new_kernel<ClblastConvolution>(job, product, scratch, std::move(finish));
}

}  // namespace trefoil::opencl
