// Convolutions and matrix products.
#include "backend/tables.h"
#include "opencl/kernels.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

// These two have twins in cl_kernels/common/products.cl.
constexpr std::int32_t kTile = 4;

struct Arithmetic {
  explicit Arithmetic(const ConvolutionPlan& plan)
      : input_zero_point(plan.input.zero_point),
        weight_zero_point(plan.weight_quantization.zero_point()),
        bias_bytes(static_cast<cl_int>(element_size(plan.bias_type))),
        wide_sums(plan.wide_sums() ? 1 : 0),
        stage(plan.stage) {}

  cl_int input_zero_point;
  cl_int weight_zero_point;
  cl_int bias_bytes;
  cl_int wide_sums;
  OutputStage stage;
};

std::int32_t output_pixels(const ConvolutionPlan& plan) { return plan.batch * plan.y.output * plan.x.output; }

// Constant weights are packed once into the persistent workspace, and others on every run into the temporary one.
class PackedConvolution final : public Kernel {
 public:
  PackedConvolution(const std::string& name, Launch pack, Launch convolve, std::size_t packed_bytes, bool packs_once)
      : Kernel(name),
        pack_(std::move(pack)),
        convolve_(std::move(convolve)),
        packed_bytes_(packed_bytes),
        packs_once_(packs_once) {}

  WorkspaceSize workspace() const override {
    return packs_once_ ? WorkspaceSize{0, packed_bytes_} : WorkspaceSize{packed_bytes_, 0};
  }
  bool packs(std::size_t input) const override { return packs_once_ && input == 1; }

  Status prepare(const Arguments& arguments) const override {
    return packs_once_ ? pack_.enqueue({arguments.input(1), arguments.persistent}) : Status();
  }

  Status run(const Arguments& arguments) const override {
    if (!packs_once_) TREFOIL_TRY(pack_.enqueue({arguments.input(1), arguments.temporary}));
    const Address packed = packs_once_ ? arguments.persistent : arguments.temporary;
    return convolve_.enqueue({arguments.input(0), packed, arguments.input(2), arguments.output(0)});
  }

 private:
  Launch pack_;
  Launch convolve_;
  std::size_t packed_bytes_;
  bool packs_once_;
};

}  // namespace

Result<KernelPointer> make_convolution(OpenCLDevice& device, const ConvolutionPlan& plan, const std::string& name) {
  const Program program = typed(sources::convolution, plan.input.type);
  const ConvolutionPlan::WeightStrides& strides = plan.weight_strides;
  const std::int32_t pack_items = lane_items(plan.taps() * plan.input_channels(), plan.group_outputs);
  TREFOIL_LET(pack, Launch::make(device, program, "pack_weights", pack_items, plan.groups, plan.group_inputs,
                                 plan.group_outputs, strides.output, strides.tap, strides.input));

  const std::int32_t pixels = output_pixels(plan);
  const std::int32_t items = lane_items(divide_up(pixels, kTile) * plan.groups, plan.group_outputs);
  TREFOIL_LET(convolve,
              Launch::make(device, program, "convolve", items, pixels, plan.y, plan.x, cl_int{plan.transposed},
                           plan.groups, plan.group_inputs, plan.group_outputs, Arithmetic(plan), make_table(plan)));

  // Filling up the lanes can take the size past what a 32-bit host counts.
  const std::uint64_t packed_bytes = std::uint64_t{kLanes} * element_size(plan.weight_type) * pack_items;
  if (packed_bytes > UINT32_MAX) {
    return failure(StatusCode::OutOfMemory, "out of memory", "the packed weights need ", packed_bytes, " bytes");
  }
  return new_kernel<PackedConvolution>(name, std::move(pack), std::move(convolve),
                                       static_cast<std::size_t>(packed_bytes), plan.constant_weights);
}

Result<KernelPointer> make_depthwise(OpenCLDevice& device, const ConvolutionPlan& plan, const std::string& name) {
  const std::int32_t pixels = output_pixels(plan);
  const std::int32_t items = lane_items(divide_up(pixels, kTile), plan.output_channels());
  TREFOIL_LET(launch, Launch::make(device, typed(sources::depthwise, plan.input.type), "depthwise", items, pixels,
                                   plan.y, plan.x, plan.groups, plan.group_outputs, plan.weight_strides.tap,
                                   Arithmetic(plan), make_table(plan)));
  return single_launch(name, std::move(launch), 0, 1, 2);
}

Result<KernelPointer> make_matmul(OpenCLDevice& device, const MatMulPlan& plan, const std::string& name) {
  const ConvolutionPlan& product = plan.product;
  const std::int32_t rows = product.x.output;
  const std::int32_t depth = product.group_inputs;
  const std::int32_t columns = product.group_outputs;
  const cl_int2 a_strides = plan.transpose_a ? cl_int2{{1, rows}} : cl_int2{{depth, 1}};
  const cl_int2 b_strides{{product.weight_strides.output, product.weight_strides.input}};
  const std::int32_t items = lane_items(plan.batches.count() * divide_up(rows, kTile), columns);
  TREFOIL_LET(launch,
              Launch::make(device, typed(sources::matmul, product.input.type), "matmul", items, Nest(plan.batches),
                           rows, depth, columns, a_strides, b_strides, Arithmetic(product), make_table(product)));
  return single_launch(name, std::move(launch), 0, 1);
}

}  // namespace trefoil::opencl
