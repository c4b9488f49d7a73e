// A backend is a table of rows for each primitive. The row is the only registration: dispatch, the tests against
// the reference and the benchmarks all walk the tables.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/kernel.h"
#include "core/error.h"
#include "ops/general_plans.h"

namespace trefoil {

template <class Plan>
struct Candidate {
  std::string name;
  /// Whether the kernel computes this plan correctly.
  std::function<bool(const Plan&)> accepts;
  /// Comparable within one table; the least wins, and the earlier row on a tie.
  std::function<double(const Plan&)> cost;
  std::function<Result<KernelPointer>(const Plan&, const std::string& name)> make;
};

/// The rows that one device can run.
template <class Plan>
using KernelTable = std::vector<Candidate<Plan>>;

/// Unsupported only for F16 and BF16, which the caller then computes as F32.
template <class Plan>
Result<KernelPointer> make_cheapest(const KernelTable<Plan>& table, const Plan& plan) {
  const Candidate<Plan>* best = nullptr;
  double least = 0;
  for (const Candidate<Plan>& row : table) {
    if (!row.accepts(plan)) continue;
    const double cost = row.cost(plan);
    if (best == nullptr || cost < least) {
      best = &row;
      least = cost;
    }
  }
  if (best == nullptr) return unsupported("no kernel accepts this layer");
  return best->make(plan, best->name);
}

/// For rows that do not compete.
template <class Plan>
double no_cost(const Plan& /*plan*/) {
  return 0;
}

/// What the cost of a Winograd row is multiplied by, so that it wins where it was asked for.
inline double winograd_bias(const ConvolutionPlan& plan) {
  return plan.method == op::Convolution::Method::Winograd ? 1e-9 : 1;
}

inline DataType data_type(const ConvolutionPlan& plan) { return plan.input.type; }
inline DataType data_type(const MatMulPlan& plan) { return plan.product.input.type; }
inline DataType data_type(const BinaryPlan& plan) { return plan.type; }
inline DataType data_type(const MapPlan& plan) { return plan.input.type; }
inline DataType data_type(const PoolPlan& plan) { return plan.type; }
inline DataType data_type(const MeanPlan& plan) { return plan.input.type; }
inline DataType data_type(const SoftmaxPlan& plan) { return plan.input.type; }
inline DataType data_type(const ResizePlan& plan) { return plan.type; }
inline DataType data_type(const FormulaPlan& plan) {
  return is_narrow_float(plan.result_type) ? plan.result_type : plan.type;
}
inline DataType data_type(const ReducePlan& plan) { return plan.type; }
inline DataType data_type(const TopKPlan& plan) { return plan.type; }
inline DataType data_type(const GatherPlan& /*plan*/) { return DataType::U8; }
inline DataType data_type(const ScatterPlan& plan) { return plan.type; }

template <class Plan>
bool has_no_narrow_floats(const Plan& plan) {
  return !is_narrow_float(data_type(plan));
}

}  // namespace trefoil
