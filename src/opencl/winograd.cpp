// Float 3x3 convolution as Winograd's F(4x4, 3x3): a quarter of the multiplications, for two more launches.
#include "opencl/gemm.h"

namespace trefoil::opencl {
namespace {

constexpr std::int32_t kOutputSide = 4;
constexpr std::int32_t kInputSide = 6;
constexpr std::int32_t kPoints = kInputSide * kInputSide;

cl_int2 tiles_of(const ConvolutionPlan& plan) {
  return {{divide_up(plan.y.output, kOutputSide), divide_up(plan.x.output, kOutputSide)}};
}

class WinogradConvolution final : public Kernel {
 public:
  WinogradConvolution(const Job& job, const ConvolutionPlan& products, Launch transform_input, Gemm gemm,
                      Launch transform_output)
      : Kernel(job.variant.name()),
        epilogue_(job.plan),
        transform_input_(std::move(transform_input)),
        gemm_(std::move(gemm)),
        transform_output_(std::move(transform_output)) {
    temporary_.add(std::uint64_t{sizeof(float)} * products.x.output * products.input_channels());
    sums_offset_ = temporary_.add(std::uint64_t{sizeof(float)} * products.x.output * products.output_channels());
  }

  WorkspaceSize workspace() const override { return {temporary_.size(), gemm_.packed_bytes()}; }
  bool packs(std::size_t input) const override { return input == 1; }
  Status prepare(const Arguments& arguments) const override { return gemm_.pack(arguments, arguments.persistent); }

  Status run(const Arguments& arguments) const override {
    const Address points = arguments.temporary;
    const Address sums = arguments.temporary + sums_offset_;
    TREFOIL_TRY(transform_input_.enqueue(arguments, {arguments.input(0), points}));
    TREFOIL_TRY(gemm_.multiply(DirectArguments({}, sums, arguments.use), points, arguments.persistent));
    return epilogue_.enqueue(transform_output_, arguments, sums, arguments.input(0), arguments.persistent);
  }

 private:
  EpilogueInputs epilogue_;
  Launch transform_input_;
  Gemm gemm_;
  Launch transform_output_;
  WorkspaceLayout temporary_;
  std::size_t sums_offset_;
};

}  // namespace

ConvolutionPlan winograd_products(const ConvolutionPlan& plan) {
  ConvolutionPlan products;
  products.x.input = products.x.output = plan.batch * tiles_of(plan).s[0] * tiles_of(plan).s[1];
  products.groups = kPoints;
  products.group_inputs = plan.group_inputs;
  products.group_outputs = plan.group_outputs;
  products.weight_strides = plan.weight_strides;
  products.input.type = products.weight_type = DataType::F32;
  products.stage = {Activation{}.lower, Activation{}.upper};
  products.constant_weights = true;
  return products;
}

Result<KernelPointer> make_winograd(const Job& job) {
  const ConvolutionPlan& plan = job.plan.convolution;
  const FusedPlan products{winograd_products(plan)};
  const std::int32_t lanes = lanes_of(job.variant.tile);
  const auto work = [&](std::int32_t channels, std::int32_t side) {
    const Grid grid{divide_up(channels, lanes), products.convolution.x.output * side};
    return Work(grid, default_work_group(job.device.capabilities().family, grid)).taking(kPoints);
  };
  const ProgramSource program = with_epilogue(sources::winograd, job.plan, lanes);
  TREFOIL_LET(transform_input, Launch::make(job.device, program, "transform_input", work(plan.group_inputs, kInputSide),
                                            plan.y, plan.x, tiles_of(plan), plan.group_inputs));
  TREFOIL_LET(gemm, Gemm::make({job.device, products, job.variant, job.work_group}, /*transforms_weights=*/true));
  // A tile that holds a NaN is computed again there, tap by tap.
  const Work finishing = work(plan.group_outputs, kOutputSide).taking(std::uint64_t{kPoints} * plan.group_inputs);
  TREFOIL_LET(transform_output,
              Launch::make(job.device, program, "transform_output", finishing, plan.y, plan.x, tiles_of(plan),
                           plan.group_inputs, packed_strides(products.convolution, job.variant.tile),
                           Epilogue(job.plan), factor_table(plan)));
  return new_kernel<WinogradConvolution>(job, products.convolution, std::move(transform_input), std::move(gemm),
                                         std::move(transform_output));
}

}  // namespace trefoil::opencl
