#include "opencl/kernels.h"
#include "opencl/opencl.h"

namespace trefoil::opencl {
namespace {

template <class Plan>
bool is_not_narrow(const Plan& plan) {
  return !is_narrow_float(data_type(plan));
}

bool is_plain_convolution(const ConvolutionPlan& plan) { return is_not_narrow(plan) && !plan.is_fused(); }

// That kernel reads the weights where they lie, so it needs their output channels innermost.
bool is_depthwise(const ConvolutionPlan& plan) {
  return is_plain_convolution(plan) && plan.group_inputs == 1 && plan.weight_strides.output == 1 && !plan.transposed;
}

bool is_any(const BinaryPlan& /*plan*/) { return true; }

bool only_moves(const MapPlan& plan) {
  return plan.method == MapPlan::Method::Copy || plan.method == MapPlan::Method::Fill;
}

bool computes(const MapPlan& plan) { return !only_moves(plan); }

template <class Plan>
struct Row {
  const char* name;
  bool (*accepts)(const Plan&);
  Result<KernelPointer> (*make)(OpenCLDevice&, const Plan&, const std::string&);
};

// Where two rows accept a plan, the earlier is the faster.
template <class Plan>
std::vector<Row<Plan>> rows();

template <>
std::vector<Row<ConvolutionPlan>> rows() {
  return {{"cl_depthwise_4x4", is_depthwise, make_depthwise},
          {"cl_convolution_4x4", is_plain_convolution, make_convolution}};
}

template <>
std::vector<Row<MatMulPlan>> rows() {
  return {{"cl_matmul_4x4", is_not_narrow, make_matmul}};
}

template <>
std::vector<Row<BinaryPlan>> rows() {
  return {{"cl_binary", is_any, make_binary}};
}

template <>
std::vector<Row<MapPlan>> rows() {
  return {{"cl_move", only_moves, make_move}, {"cl_map", computes, make_map}};
}

template <>
std::vector<Row<PoolPlan>> rows() {
  return {{"cl_pool", is_not_narrow, make_pool}};
}

template <>
std::vector<Row<MeanPlan>> rows() {
  return {{"cl_mean", is_not_narrow, make_mean}};
}

template <>
std::vector<Row<SoftmaxPlan>> rows() {
  return {{"cl_softmax", is_not_narrow, make_softmax}};
}

template <>
std::vector<Row<ResizePlan>> rows() {
  return {{"cl_resize", is_not_narrow, make_resize}};
}

}  // namespace

template <class Plan>
KernelTable<Plan> kernel_table(Device& device) {
  KernelTable<Plan> table;
  for (const Row<Plan>& row : rows<Plan>()) {
    const auto make = [&device, make = row.make](const Plan& plan, const std::string& name) {
      return make(static_cast<OpenCLDevice&>(device), plan, name);
    };
    table.push_back({row.name, row.accepts, no_cost<Plan>, make});
  }
  return table;
}

template KernelTable<ConvolutionPlan> kernel_table(Device&);
template KernelTable<MatMulPlan> kernel_table(Device&);
template KernelTable<BinaryPlan> kernel_table(Device&);
template KernelTable<MapPlan> kernel_table(Device&);
template KernelTable<PoolPlan> kernel_table(Device&);
template KernelTable<MeanPlan> kernel_table(Device&);
template KernelTable<SoftmaxPlan> kernel_table(Device&);
template KernelTable<ResizePlan> kernel_table(Device&);

}  // namespace trefoil::opencl
