// The candidates for the primitives that have nothing to tune.
#include "opencl/kernels.h"
#include "opencl/opencl.h"

namespace trefoil::opencl {
namespace {

template <class Plan>
bool is_not_bfloat(const Plan& plan) {
  return data_type(plan) != DataType::BF16;
}

template <class Plan>
bool is_any(const Plan& /*plan*/) {
  return true;
}

template <class Plan>
bool is_f32_or_integer(const Plan& plan) {
  return !is_narrow_float(plan.type);
}

bool only_moves(const MapPlan& plan) {
  return plan.method == MapPlan::Method::Copy || plan.method == MapPlan::Method::Fill;
}

bool computes(const MapPlan& plan) { return !only_moves(plan); }

template <class Plan>
struct Entry {
  const char* name;
  bool (*accepts)(const Plan&);
  Result<KernelPointer> (*make)(OpenCLDevice&, const Plan&, const std::string&);
};

template <class Plan>
std::vector<Entry<Plan>> candidates();

template <>
std::vector<Entry<BinaryPlan>> candidates() {
  return {{"cl_binary", is_any, make_binary}};
}

template <>
std::vector<Entry<MapPlan>> candidates() {
  return {{"cl_move", only_moves, make_move}, {"cl_map", computes, make_map}};
}

template <>
std::vector<Entry<PoolPlan>> candidates() {
  return {{"cl_pool", is_not_bfloat, make_pool}};
}

template <>
std::vector<Entry<MeanPlan>> candidates() {
  return {{"cl_mean", is_not_bfloat, make_mean}};
}

template <>
std::vector<Entry<SoftmaxPlan>> candidates() {
  return {{"cl_softmax", is_not_bfloat, make_softmax}};
}

template <>
std::vector<Entry<ResizePlan>> candidates() {
  return {{"cl_resize", is_not_bfloat, make_resize}};
}

template <>
std::vector<Entry<FormulaPlan>> candidates() {
  return {{"cl_formula", has_no_narrow_floats, make_formula}};
}

template <>
std::vector<Entry<ReducePlan>> candidates() {
  return {{"cl_reduce", has_no_narrow_floats, make_reduce}};
}

template <>
std::vector<Entry<TopKPlan>> candidates() {
  return {{"cl_rank", has_no_narrow_floats, make_rank}};
}

template <>
std::vector<Entry<GatherPlan>> candidates() {
  return {{"cl_gather", has_no_narrow_floats, make_gather}};
}

template <>
std::vector<Entry<ScatterPlan>> candidates() {
  return {{"cl_scatter", has_no_narrow_floats, make_scatter}};
}

template <>
std::vector<Entry<RecurrentPlan>> candidates() {
  return {{"cl_recurrent", is_f32_or_integer, make_recurrent}};
}

template <>
std::vector<Entry<SvdfPlan>> candidates() {
  return {{"cl_svdf", is_f32_or_integer, make_svdf}};
}

template <>
std::vector<Entry<RequantizePlan>> candidates() {
  return {{"cl_requantize", is_any, make_requantize}};
}

}  // namespace

template <class Plan>
KernelTable<Plan> kernel_table(Device& device) {
  KernelTable<Plan> table;
  for (const Entry<Plan>& candidate : candidates<Plan>()) {
    const auto make = [&device, make = candidate.make](const Plan& plan, const std::string& name) {
      return make(as_opencl(device), plan, name);
    };
    table.push_back({candidate.name, candidate.accepts, no_cost<Plan>, make});
  }
  return table;
}

template KernelTable<BinaryPlan> kernel_table(Device&);
template KernelTable<MapPlan> kernel_table(Device&);
template KernelTable<PoolPlan> kernel_table(Device&);
template KernelTable<MeanPlan> kernel_table(Device&);
template KernelTable<SoftmaxPlan> kernel_table(Device&);
template KernelTable<ResizePlan> kernel_table(Device&);
template KernelTable<FormulaPlan> kernel_table(Device&);
template KernelTable<ReducePlan> kernel_table(Device&);
template KernelTable<TopKPlan> kernel_table(Device&);
template KernelTable<GatherPlan> kernel_table(Device&);
template KernelTable<ScatterPlan> kernel_table(Device&);
template KernelTable<RecurrentPlan> kernel_table(Device&);
template KernelTable<SvdfPlan> kernel_table(Device&);
template KernelTable<RequantizePlan> kernel_table(Device&);

}  // namespace trefoil::opencl
