// RNN, GRU, LSTM and SVDF.
#include <algorithm>

#include "opencl/cooperative.h"

namespace trefoil::opencl {
namespace {

// Imported by recurrent.cl.
struct Recurrent {
  cl_int kind;
  cl_int batch;
  cl_int steps;
  cl_int depth;
  cl_int units;
  cl_int gates;
  cl_int time_major;
  cl_int is_linear;
  cl_float cell_clip;
  cl_int input_zero_point;
  cl_int cell_fraction_bits;
  cl_int cell_limit;
  Multiplier factor;
  OutputStage stage;
};

// The same.
struct SvdfConstants {
  cl_int depth;
  cl_int units;
  cl_int rank;
  cl_int memory;
  cl_int input_zero_point;
  Multiplier feature_factor;
  Multiplier factor;
  OutputStage stage;
};

ProgramSource program_for(DataType type) { return {&sources::recurrent, join({"-DIS_REAL=", int{is_float(type)}})}; }

// A launch makes passes over the sequences, each of which advances them by `pass_length` time steps.
struct Schedule {
  Work work;
  std::int32_t pass_length;
};

constexpr std::int32_t kSequenceGroupSize = 64;

std::uint64_t steps_per_unit(const RecurrentPlan& plan) {
  return plan.gates * (kStepsPerFunction + plan.depth + plan.units);
}
std::uint64_t steps_in_one_group(const RecurrentPlan& plan) {
  return steps_per_unit(plan) * divide_up(plan.units, kSequenceGroupSize);
}
bool is_worth_a_launch_a_step(const RecurrentPlan& plan) { return steps_in_one_group(plan) > 1 << 14; }

// Only the items of one work-group can wait for each other between time steps. That saves launches in a small layer.
// A large one has an item or a work-group for each unit, and a pass for each time step.
Result<Schedule> schedule_of(const RecurrentPlan& plan, Cooperation cooperation) {
  if (cooperation.members > 1) {
    TREFOIL_LET(work, cooperation.work(plan.batch * plan.units, steps_per_unit(plan)));
    return Schedule{work.in_passes(plan.steps), 1};
  }
  if (is_worth_a_launch_a_step(plan)) {
    return Schedule{
        Work({plan.units, plan.batch}, {kSequenceGroupSize, 1}).taking(steps_per_unit(plan)).in_passes(plan.steps), 1};
  }
  // A device may allow only a smaller work-group, whose items then take more units each.
  constexpr std::uint64_t kStepsPerPass = kMostItemSteps / 8;
  const std::uint64_t shared_steps = steps_in_one_group(plan);
  // A grid one item wide is filled up to one work-group.
  const std::int32_t length = std::min(static_cast<std::int32_t>(kStepsPerPass / shared_steps), plan.steps);
  return Schedule{Work({1, plan.batch}, {kSequenceGroupSize, 1})
                      .taking(shared_steps * length)
                      .in_passes(divide_up(plan.steps, length)),
                  length};
}

class StatefulLaunch final : public Kernel {
 public:
  enum class Tensors { Svdf, NoCell, Cell };

  StatefulLaunch(const std::string& name, Launch launch, Tensors tensors)
      : Kernel(name), launch_(std::move(launch)), tensors_(tensors) {}

  Status run(const Arguments& at) const override {
    if (tensors_ == Tensors::Svdf) {
      return launch_.enqueue(
          at, {at.input(0), at.input(1), at.input(2), at.input(3), at.input(4), at.output(0), at.output(1)});
    }
    const bool has_cell = tensors_ == Tensors::Cell;
    return launch_.enqueue(
        at, {at.input(0), at.input(1), at.input(2), at.input(3), at.input(4), has_cell ? at.input(5) : Address{},
             at.output(0), at.output(1), has_cell ? at.output(2) : Address{}});
  }

 private:
  Launch launch_;
  Tensors tensors_;
};

Result<KernelPointer> make_recurrent(OpenCLDevice& device, const RecurrentPlan& plan, const std::string& name,
                                     Cooperation cooperation) {
  const Recurrent constants{static_cast<cl_int>(plan.kind),
                            plan.batch,
                            plan.steps,
                            plan.depth,
                            plan.units,
                            plan.gates,
                            cl_int{plan.time_major},
                            cl_int{plan.is_linear},
                            plan.cell_clip,
                            plan.input_zero_point,
                            plan.cell_fraction_bits,
                            plan.cell_limit,
                            plan.factor,
                            plan.stage};
  std::vector<Multiplier> factors(std::begin(plan.input_factors), std::end(plan.input_factors));
  factors.insert(factors.end(), std::begin(plan.state_factors), std::end(plan.state_factors));
  TREFOIL_LET(schedule, schedule_of(plan, cooperation));
  TREFOIL_LET(launch, Launch::make(device, cooperation.applied_to(program_for(plan.type)), "recurrent", schedule.work,
                                   schedule.pass_length, constants, factors));
  using Tensors = StatefulLaunch::Tensors;
  return new_kernel<StatefulLaunch>(name, std::move(launch),
                                    plan.kind == RecurrentPlan::Kind::Lstm ? Tensors::Cell : Tensors::NoCell);
}

Result<KernelPointer> make_svdf(OpenCLDevice& device, const SvdfPlan& plan, const std::string& name) {
  const Work work = Work(plan.batch * plan.units).taking(plan.rank * (std::uint64_t{1} * plan.depth + plan.memory));
  const SvdfConstants constants{plan.depth,          plan.units,  plan.rank, plan.memory, plan.input_zero_point,
                                plan.feature_factor, plan.factor, plan.stage};
  TREFOIL_LET(launch, Launch::make(device, program_for(plan.type), "svdf", work, constants));
  return new_kernel<StatefulLaunch>(name, std::move(launch), StatefulLaunch::Tensors::Svdf);
}

// It takes a launch for each time step, and so competes only where the other candidate does too.
double cost_of_cooperating(const RecurrentPlan& plan) {
  return is_worth_a_launch_a_step(plan) && are_few_and_long(plan.batch * plan.units, plan.depth + plan.units) ? 0 : 1;
}

}  // namespace

template <>
KernelTable<RecurrentPlan> kernel_table(Device& device) {
  // A unit combines up to eight sums, so its group is only as wide as a warp of Valhall.
  Candidate<RecurrentPlan> cooperative = candidate<RecurrentPlan>(
      device, "cl_recurrent_cooperative", has_no_narrow_floats, with_members<make_recurrent, 16>);
  cooperative.cost = cost_of_cooperating;
  return cooperative_table(
      device, candidate<RecurrentPlan>(device, "cl_recurrent", has_no_narrow_floats, with_members<make_recurrent, 1>),
      cooperative);
}

template <>
KernelTable<SvdfPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_svdf", has_no_narrow_floats, make_svdf)};
}

}  // namespace trefoil::opencl
