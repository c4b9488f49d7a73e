// The layers on which a specialised kernel is checked. Each is derived from the layer that wants the kernel, because a
// driver miscompiles a program, and the layer decides which program is built.
#pragma once

#include <memory>
#include <vector>

#include "backend/kernel.h"
#include "ops/fused_layer.h"
#include "ops/general_plans.h"
#include "ops/recurrent_plans.h"

namespace trefoil::opencl {

class SmallCase {
 public:
  struct Operand {
    DataType type = DataType::Unknown;  ///< Unknown for an input that is left out
    std::int32_t count = 0;
  };

  virtual ~SmallCase() = default;

  /// The kernel of the candidate with this name. Unsupported if that does not accept the case.
  virtual Result<KernelPointer> make(Device& device, const std::string& candidate) const = 0;
  /// On host memory.
  virtual Status run_reference(const Arguments& arguments) const = 0;

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// A spare case is run only if none before it has built the layer's programs.
  bool is_spare = false;
};

using SmallCases = std::vector<std::unique_ptr<SmallCase>>;

/// Specialised kernels are never used for a plan that has no overload below.
template <class Plan>
SmallCases small_cases(const Plan& /*plan*/) {
  return {};
}
SmallCases small_cases(const FusedPlan& plan);
SmallCases small_cases(const ConvolutionPlan& plan);
SmallCases small_cases(const MatMulPlan& plan);
SmallCases small_cases(const BinaryPlan& plan);
SmallCases small_cases(const MapPlan& plan);
SmallCases small_cases(const PoolPlan& plan);
SmallCases small_cases(const ResizePlan& plan);
SmallCases small_cases(const MeanPlan& plan);
SmallCases small_cases(const SoftmaxPlan& plan);
SmallCases small_cases(const NormalizePlan& plan);
SmallCases small_cases(const ReducePlan& plan);
SmallCases small_cases(const TopKPlan& plan);
SmallCases small_cases(const RecurrentPlan& plan);

/// Runs the kernel of a case and the reference on the same made-up inputs. A DeviceError says how they differ.
Status compare_with_reference(Device& device, const Kernel& kernel, const SmallCase& small_case);

}  // namespace trefoil::opencl
