// Mean, softmax and norms.
#include <algorithm>
#include <cmath>

#include "backend/tables.h"
#include "opencl/cooperative.h"

namespace trefoil::opencl {
namespace {

// The square root gives both steps equal loops. It is below 2^16, so a slice of int16 sums to less than 2^31.
std::int32_t slice_length(std::int32_t count) {
  constexpr std::int32_t kShortest = 64;
  return std::max(static_cast<std::int32_t>(std::sqrt(count)), kShortest);
}

class SlicedMean final : public Kernel {
 public:
  SlicedMean(const std::string& name, Launch sum_slices, Launch join_slices, std::size_t sum_count)
      : Kernel(name), sum_slices_(std::move(sum_slices)), join_slices_(std::move(join_slices)), sum_count_(sum_count) {}

  WorkspaceSize workspace() const override { return {sum_count_ * sizeof(cl_int), 0}; }

  Status run(const Arguments& arguments) const override {
    TREFOIL_TRY(sum_slices_.enqueue(arguments, {arguments.input(0), arguments.temporary}));
    return join_slices_.enqueue(arguments, {arguments.temporary, arguments.output(0)});
  }

 private:
  Launch sum_slices_;
  Launch join_slices_;
  std::size_t sum_count_;
};

// Imported by softmax.cl.
struct Softmax {
  cl_float beta;
  Multiplier factor;
  OutputStage stage;
};

Result<KernelPointer> make_mean(OpenCLDevice& device, const MeanPlan& plan, const std::string& name,
                                Cooperation cooperation) {
  const ProgramSource program = cooperation.applied_to(typed(sources::mean, plan.input.type));
  const std::int32_t outputs = plan.kept.count();
  const std::int32_t count = plan.reduced.count();
  const std::int32_t divisor = plan.is_sum ? 1 : count;
  if (cooperation.members > 1) {
    TREFOIL_LET(work, cooperation.work(outputs, std::uint64_t{1} * count * (1 + plan.reduced.rank())));
    TREFOIL_LET(launch, Launch::make(device, program, "whole_mean", work, Nest(plan.kept), Nest(plan.reduced), count,
                                     plan.input.zero_point, divisor, plan.sum_shift, plan.factor, plan.stage));
    return single_launch(name, std::move(launch), 0);
  }
  const std::int32_t length = slice_length(count);
  const std::int32_t slices = divide_up(count, length);
  TREFOIL_LET(sum_slices,
              Launch::make(device, program, "sum_slices",
                           Work(slices * outputs).taking(std::min(length, count) * (1 + plan.reduced.rank())),
                           Nest(plan.kept), outputs, Nest(plan.reduced), count, length, plan.input.zero_point));
  TREFOIL_LET(join_slices, Launch::make(device, program, "join_slices", Work(outputs).taking(slices), slices, divisor,
                                        plan.sum_shift, plan.factor, plan.stage));
  return new_kernel<SlicedMean>(name, std::move(sum_slices), std::move(join_slices), slices * outputs);
}

Result<KernelPointer> make_softmax(OpenCLDevice& device, const SoftmaxPlan& plan, const std::string& name,
                                   Cooperation cooperation) {
  // It reads its row three times.
  TREFOIL_LET(work, cooperation.work(plan.rows, 3 * divide_up(plan.length, kLanes)));
  TREFOIL_LET(launch, Launch::make(device, cooperation.applied_to(typed(sources::softmax, plan.input.type)), "softmax",
                                   work, plan.length, Softmax{plan.beta, plan.factor, plan.stage}, make_table(plan)));
  return single_launch(name, std::move(launch), 0);
}

Result<KernelPointer> make_normalize(OpenCLDevice& device, const NormalizePlan& plan, const std::string& name,
                                     Cooperation cooperation) {
  TREFOIL_LET(work, cooperation.work(plan.rows, 3 * divide_up(plan.length, kLanes)));
  TREFOIL_LET(launch, Launch::make(device, cooperation.applied_to(typed(sources::normalize, plan.type)),
                                   "normalize_rows", work, plan.length, cl_int{plan.centres}, plan.epsilon,
                                   cl_int{plan.has_scale}, cl_int{plan.has_shift}));
  return single_launch(name, std::move(launch), 0, 1, 2);
}

template <class Plan>
bool has_few_long_rows(const Plan& plan) {
  return are_few_and_long(plan.rows, plan.length);
}

// The slices of a longer sum are more than a work-group has items.
bool suits_one_step(const MeanPlan& plan) {
  return plan.reduced.count() <= 1 << 14 && are_few_long_and_dense(plan.kept, plan.reduced);
}

}  // namespace

template <>
KernelTable<MeanPlan> kernel_table(Device& device) {
  return cooperative_table<MeanPlan>(device, "cl_mean", is_not_bfloat, make_mean, suits_one_step);
}

template <>
KernelTable<SoftmaxPlan> kernel_table(Device& device) {
  return cooperative_table<SoftmaxPlan>(device, "cl_softmax", is_not_bfloat, make_softmax, has_few_long_rows);
}

template <>
KernelTable<NormalizePlan> kernel_table(Device& device) {
  return cooperative_table<NormalizePlan>(device, "cl_normalize", is_not_bfloat, make_normalize, has_few_long_rows);
}

}  // namespace trefoil::opencl
