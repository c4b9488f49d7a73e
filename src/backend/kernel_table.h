// A backend is a table of candidates for each primitive. A candidate is the only registration: dispatch, the tests
// against the reference and the benchmarks all walk the tables.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "backend/closure.h"
#include "backend/kernel.h"
#include "core/error.h"
#include "ops/registry.h"

namespace trefoil {

template <class Plan>
struct Candidate {
  std::string name;
  /// Whether the kernel computes this plan correctly.
  Closure<bool(const Plan&)> accepts;
  /// Comparable within one table; the least wins, and the earlier candidate on a tie.
  Closure<double(const Plan&)> cost;
  Closure<Result<KernelPointer>(const Plan&, const std::string& name)> make;
  /// The `Kernel::packing` of what it makes from constant weights. Candidates that share a layout share this name.
  std::string packing{};
};

/// The candidates that one device can run.
template <class Plan>
using KernelTable = std::vector<Candidate<Plan>>;

/// Declares that a backend's `kernel_table` is specialised for a plan, in the file that has the plan's kernels.
#define TREFOIL_DECLARE_KERNEL_TABLE(Plan) \
  template <>                              \
  KernelTable<Plan> kernel_table(Device& device);

/// What `build` returns for this device, built at the first call. A program links only the tables that it names.
template <class Plan>
const KernelTable<Plan>& cached_table(Device& device, KernelTable<Plan> (*build)(Device&)) {
  struct Table final : DeviceCache::Entry {
    explicit Table(KernelTable<Plan> built) : candidates(std::move(built)) {}
    KernelTable<Plan> candidates;
  };
  const auto key = reinterpret_cast<DeviceCache::Key>(build);
  const DeviceCache::Entry* entry = device.kernel_tables().find(key);
  if (entry == nullptr) entry = device.kernel_tables().add(key, std::make_unique<Table>(build(device)));
  return static_cast<const Table*>(entry)->candidates;
}

/// Whether a candidate can read the weights that `earlier` packed. It is false if `earlier` is null or packed none.
template <class Plan>
bool packs_like(const Candidate<Plan>& candidate, const Kernel* earlier) {
  return earlier != nullptr && !candidate.packing.empty() && candidate.packing == earlier->packing();
}

template <class Plan>
Result<KernelPointer> make_candidate(const Candidate<Plan>& candidate, const Plan& plan) {
  Result<KernelPointer> kernel = candidate.make(plan, candidate.name);
  if (kernel.ok()) set_packing(*kernel, candidate.packing);
  return kernel;
}

template <class Plan>
struct Cheapest {
  const Candidate<Plan>* candidate = nullptr;  ///< null if none accepts the plan
  double cost = HUGE_VAL;
};

/// With `earlier`, only among the candidates that can read its packed weights.
template <class Plan>
Cheapest<Plan> find_cheapest(const KernelTable<Plan>& table, const Plan& plan, const Kernel* earlier = nullptr) {
  Cheapest<Plan> best;
  for (const Candidate<Plan>& candidate : table) {
    if ((earlier != nullptr && !packs_like(candidate, earlier)) || !candidate.accepts(plan)) continue;
    const double cost = candidate.cost(plan);
    if (best.candidate == nullptr || cost < best.cost) best = {&candidate, cost};
  }
  return best;
}

/// `earlier`, if given, is the kernel that this layer had for another shape. The candidates that can read its packed
/// weights then come before all others. Unsupported only for F16 and BF16, which the caller then computes as F32.
template <class Plan>
Result<KernelPointer> make_cheapest(const KernelTable<Plan>& table, const Plan& plan, const Kernel* earlier = nullptr) {
  if (earlier != nullptr && earlier->packing().empty()) earlier = nullptr;
  if (const Candidate<Plan>* best = find_cheapest(table, plan, earlier).candidate) return make_candidate(*best, plan);
  return earlier != nullptr ? make_cheapest(table, plan) : unsupported("no kernel accepts this layer");
}

/// For candidates that do not compete.
template <class Plan>
double no_cost(const Plan& /*plan*/) {
  return 0;
}

/// What the cost of a Winograd candidate is multiplied by, so that it wins where it was asked for.
inline double winograd_bias(const ConvolutionPlan& plan) {
  return plan.method == op::Convolution::Method::Winograd ? 1e-9 : 1;
}

/// The type that a plan computes in, by which kernels are chosen.
template <class Plan>
DataType data_type(const Plan& plan) {
  return plan.type;
}
inline DataType data_type(const ConvolutionPlan& plan) { return plan.input.type; }
inline DataType data_type(const MatMulPlan& plan) { return plan.product.input.type; }
inline DataType data_type(const CameraPlan& plan) { return plan.output.type; }
inline DataType data_type(const MapPlan& plan) { return plan.input.type; }
inline DataType data_type(const MeanPlan& plan) { return plan.input.type; }
inline DataType data_type(const SoftmaxPlan& plan) { return plan.input.type; }
inline DataType data_type(const FormulaPlan& plan) {
  return is_narrow_float(plan.result_type) ? plan.result_type : plan.type;
}
inline DataType data_type(const AttentionPlan& plan) { return plan.cache_type; }
inline DataType data_type(const LowBitDensePlan& /*plan*/) { return DataType::F32; }
inline DataType data_type(const LinearAttentionPlan& /*plan*/) { return DataType::F32; }
inline DataType data_type(const RotaryPlan& /*plan*/) { return DataType::F32; }
inline DataType data_type(const GatherPlan& /*plan*/) { return DataType::U8; }

template <class Plan>
bool has_no_narrow_floats(const Plan& plan) {
  return !is_narrow_float(data_type(plan));
}

}  // namespace trefoil
