// The layers on which a specialised kernel is checked. Each is derived from the layer that wants the kernel, because a
// driver miscompiles a program, and the layer decides which program is built.
#pragma once

#include "backend/kernel.h"
#include "ops/fused_layer.h"
#include "ops/general_plans.h"
#include "ops/recurrent_plans.h"

namespace trefoil::opencl {

/// It borrows its plan, whose type is erased so that one piece of code runs them all.
struct SmallCase {
  struct Operand {
    DataType type = DataType::Unknown;  ///< Unknown for a tensor that is left out
    std::int32_t count = 0;
  };
  static constexpr std::size_t kInputs = 6;
  static constexpr std::size_t kOutputs = 3;

  const void* plan;
  /// The kernel of the candidate with this name. Unsupported if that does not accept the plan.
  Result<KernelPointer> (*make)(const void* plan, Device& device, const std::string& candidate);
  /// On host memory.
  void (*run_reference)(const void* plan, const Arguments& arguments);
  /// A spare case is run only if none before it has built the layer's programs.
  bool is_spare;
  std::array<Operand, kInputs> inputs{};
  std::array<Operand, kOutputs> outputs{};
};

/// Receives the cases of a layer, in order.
class CaseSink {
 public:
  virtual void add(const SmallCase& small_case) = 0;

 protected:
  ~CaseSink() = default;
};

/// Specialised kernels are never used for a plan that has no overload below.
template <class Plan>
void small_cases(const Plan& /*plan*/, CaseSink& /*cases*/) {}
void small_cases(const FusedPlan& plan, CaseSink& cases);
void small_cases(const ConvolutionPlan& plan, CaseSink& cases);
void small_cases(const MatMulPlan& plan, CaseSink& cases);
void small_cases(const BinaryPlan& plan, CaseSink& cases);
void small_cases(const MapPlan& plan, CaseSink& cases);
void small_cases(const PoolPlan& plan, CaseSink& cases);
void small_cases(const ResizePlan& plan, CaseSink& cases);
void small_cases(const MeanPlan& plan, CaseSink& cases);
void small_cases(const SoftmaxPlan& plan, CaseSink& cases);
void small_cases(const NormalizePlan& plan, CaseSink& cases);
void small_cases(const ReducePlan& plan, CaseSink& cases);
void small_cases(const TopKPlan& plan, CaseSink& cases);
void small_cases(const RecurrentPlan& plan, CaseSink& cases);

/// The cases of a borrowed plan, which are worked out only if they are needed.
class CaseMaker {
 public:
  template <class Plan>
  explicit CaseMaker(const Plan& plan)
      : plan_(&plan),
        make_([](const void* erased, CaseSink& cases) { small_cases(*static_cast<const Plan*>(erased), cases); }) {}

  void operator()(CaseSink& cases) const { make_(plan_, cases); }

 private:
  const void* plan_;
  void (*make_)(const void* plan, CaseSink& cases);
};

/// Runs the kernel of a case and the reference on the same made-up inputs. A DeviceError says how they differ.
Status compare_with_reference(Device& device, const Kernel& kernel, const SmallCase& small_case);

}  // namespace trefoil::opencl
