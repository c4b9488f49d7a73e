// RNN, GRU, LSTM and SVDF.
#include "opencl/kernels.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

// Has a twin in recurrent.cl.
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

Program program_for(DataType type) { return {&sources::recurrent, join({"-DIS_REAL=", int{is_float(type)}})}; }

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

}  // namespace

Result<KernelPointer> make_recurrent(OpenCLDevice& device, const RecurrentPlan& plan, const std::string& name) {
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
  // A grid one item wide is filled up to one work-group, of whatever size the device allows.
  const Work work({1, plan.batch}, {64, 1});
  TREFOIL_LET(launch, Launch::make(device, program_for(plan.type), "recurrent", work, constants, factors));
  using Tensors = StatefulLaunch::Tensors;
  return new_kernel<StatefulLaunch>(name, std::move(launch),
                                    plan.kind == RecurrentPlan::Kind::Lstm ? Tensors::Cell : Tensors::NoCell);
}

Result<KernelPointer> make_svdf(OpenCLDevice& device, const SvdfPlan& plan, const std::string& name) {
  TREFOIL_LET(launch, Launch::make(device, program_for(plan.type), "svdf", plan.batch * plan.units, plan.depth,
                                   plan.units, plan.rank, plan.memory, plan.input_zero_point, plan.feature_factor,
                                   plan.factor, plan.stage));
  return new_kernel<StatefulLaunch>(name, std::move(launch), StatefulLaunch::Tensors::Svdf);
}

}  // namespace trefoil::opencl
