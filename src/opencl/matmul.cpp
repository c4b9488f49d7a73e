#include <limits>

#include "opencl/epilogue.h"
#include "opencl/opencl.h"

namespace trefoil::opencl {
namespace {

Result<KernelPointer> make_matmul(OpenCLDevice& device, const MatMulPlan& plan, const std::string& name) {
  const ConvolutionPlan& product = plan.product;
  const std::int32_t rows = product.x.output;
  const std::int32_t depth = product.group_inputs;
  const cl_int2 a_strides = plan.transpose_a ? cl_int2{{1, rows}} : cl_int2{{depth, 1}};
  const cl_int2 b_strides{{product.weight_strides.output, product.weight_strides.input}};
  const std::int32_t items = lane_items(plan.batches.count() * divide_up(rows, kLanes), product.group_outputs);
  TREFOIL_LET(launch, Launch::make(device, with_epilogue(sources::matmul, {product}, kLanes), "matmul",
                                   Work(items).taking(depth), Nest(plan.batches), rows, depth, a_strides, b_strides,
                                   Epilogue({product}), factor_table(product)));
  return single_launch(name, std::move(launch), 0, 1, 2, EpilogueInputs::kNone, EpilogueInputs::kNone);
}

}  // namespace

// Packing the second matrix on every run pays only if enough rows then read it.
bool is_dense_layer(const MatMulPlan& plan) {
  constexpr std::int32_t kRowsWorthPacking = 16;
  return data_type(plan) != DataType::BF16 && plan.batches.count() == 1 && !plan.transpose_a &&
         (plan.product.constant_weights || plan.product.x.output >= kRowsWorthPacking);
}

template <>
KernelTable<MatMulPlan> kernel_table(Device& device) {
  KernelTable<MatMulPlan> table;
  for (const Candidate<ConvolutionPlan>& dense : cached_table(device, kernel_table<ConvolutionPlan>)) {
    table.push_back(
        {dense.name, [&dense](const MatMulPlan& plan) { return is_dense_layer(plan) && dense.accepts(plan.product); },
         [&dense](const MatMulPlan& plan) { return dense.cost(plan.product); },
         [&dense](const MatMulPlan& plan, const std::string& name) { return dense.make(plan.product, name); },
         dense.packing});
  }
  // It takes any product, and is the last resort of those that are dense layers.
  table.push_back({"cl_matmul_4x4", [](const MatMulPlan& plan) { return data_type(plan) != DataType::BF16; },
                   [](const MatMulPlan& /*plan*/) { return std::numeric_limits<double>::infinity(); },
                   [&device](const MatMulPlan& plan, const std::string& name) {
                     return make_matmul(as_opencl(device), plan, name);
                   }});
  return table;
}

}  // namespace trefoil::opencl
