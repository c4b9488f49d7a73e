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

// Imported by mean.cl.
struct MeanConstants {
  Nest kept;
  Nest reduced;
  cl_int outputs;
  cl_int count;
  cl_int slice_length;
  cl_int slices;
  cl_int zero_point;
  cl_int divisor;
  cl_int sum_shift;
  Multiplier factor;
  OutputStage stage;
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
  const std::int32_t length = slice_length(count);
  const std::int32_t slices = divide_up(count, length);
  const MeanConstants constants{
      Nest(plan.kept),       Nest(plan.reduced),      outputs,        count,       length,    slices,
      plan.input.zero_point, plan.is_sum ? 1 : count, plan.sum_shift, plan.factor, plan.stage};
  const std::uint64_t term_steps = 1 + plan.reduced.rank();
  if (cooperation.members > 1) {
    TREFOIL_LET(work, cooperation.work(outputs, count * term_steps));
    TREFOIL_LET(launch, Launch::make(device, program, "whole_mean", work, constants));
    return single_launch(name, std::move(launch), 0);
  }
  const Work slicing = Work(slices * outputs).taking(std::min(length, count) * term_steps);
  TREFOIL_LET(sum_slices, Launch::make(device, program, "sum_slices", slicing, constants));
  TREFOIL_LET(join_slices, Launch::make(device, program, "join_slices", Work(outputs).taking(slices), constants));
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
  return is_not_bfloat(plan) && are_few_and_long(plan.rows, plan.length);
}

// The slices of a longer sum are more than a work-group has items.
bool suits_one_step(const MeanPlan& plan) {
  return is_not_bfloat(plan) && plan.reduced.count() <= 1 << 14 && are_few_long_and_dense(plan.kept, plan.reduced);
}

}  // namespace

template <>
KernelTable<MeanPlan> kernel_table(Device& device) {
  return cooperative_table(
      device, candidate<MeanPlan>(device, "cl_mean", is_not_bfloat, with_members<make_mean, 1>),
      candidate<MeanPlan>(device, "cl_mean_cooperative", suits_one_step, with_members<make_mean, kGroupMembers>));
}

template <>
KernelTable<SoftmaxPlan> kernel_table(Device& device) {
  return cooperative_table(device,
                           candidate<SoftmaxPlan>(device, "cl_softmax", is_not_bfloat, with_members<make_softmax, 1>),
                           candidate<SoftmaxPlan>(device, "cl_softmax_cooperative", has_few_long_rows,
                                                  with_members<make_softmax, kGroupMembers>));
}

template <>
KernelTable<NormalizePlan> kernel_table(Device& device) {
  return cooperative_table(
      device, candidate<NormalizePlan>(device, "cl_normalize", is_not_bfloat, with_members<make_normalize, 1>),
      candidate<NormalizePlan>(device, "cl_normalize_cooperative", has_few_long_rows,
                               with_members<make_normalize, kGroupMembers>));
}

}  // namespace trefoil::opencl
