#include "codegen/row_kernels.h"

#include <numeric>

#include "core/types.h"
#include "micro/kernels/scalar.h"
#include "reference/binary.h"

namespace trefoil::codegen {
namespace {

bool is_half(Multiplier factor) { return factor.is_power_of_two() && factor.exponent == 0; }

}  // namespace

// The factors are rewritten for scalar_add, which needs each to shift right.
std::optional<BinaryPlan> tuned_addition(BinaryPlan plan) {
  const auto suits = [](Multiplier factor) { return factor.exponent < 0 || is_half(factor); };
  const Loop::Offsets& strides = plan.loop.inner().strides;
  if (!is_quantized(plan.type) || plan.kind != BinaryPlan::Kind::Add || plan.negatives != BinaryPlan::Negatives::Keep ||
      strides[0] != 1 || strides[1] != 1 || plan.factor.exponent >= 0 || !suits(plan.input_factors[0]) ||
      !suits(plan.input_factors[1])) {
    return std::nullopt;
  }
  if (micro::adds_by_shifts(plan)) return plan;
  for (Multiplier& factor : plan.input_factors) {
    // Multiplying by just under 1 leaves numbers of this size as they are.
    if (is_half(factor)) factor = {INT32_MAX, -1};
  }
  return plan;
}

bool suits_tuned_multiply(const BinaryPlan& plan) {
  const Loop::Axis& inner = plan.loop.inner();
  return is_quantized(plan.type) && plan.kind == BinaryPlan::Kind::Multiply && inner.strides[0] == 1 &&
         inner.strides[1] <= 1 && plan.loop.count() > 0;
}

bool suits_tuned_mean(const MeanPlan& plan) {
  const Loop::Axis& reduced = plan.reduced.inner();
  const std::int32_t most = INT32_MAX >> 8 * element_size(plan.input.type);
  return is_quantized(plan.input.type) && plan.reduced.rank() == 1 && reduced.strides[0] > 0 && reduced.extent <= most;
}

std::optional<PReluTables> make_prelu_tables(const BinaryPlan& plan, const void* slopes) {
  // Slopes are repeated to about this many, so that a kernel spends little on starting again.
  constexpr std::int32_t kLeastPeriod = 256;
  constexpr std::int32_t kVector = 8;
  if (!is_quantized(plan.type) || element_size(plan.type) != 1 || plan.loop.count() == 0) return std::nullopt;
  std::int32_t inside = 1;
  std::int32_t period = 1;
  std::int32_t distinct = 1;
  for (int level = plan.loop.rank(); level-- > 0;) {
    const Loop::Axis& axis = plan.loop.axis(level);
    if (axis.strides[0] != inside) return std::nullopt;
    inside *= axis.extent;
    if (axis.strides[1] == 0) continue;
    period = inside;
    distinct *= axis.extent;
  }
  if (period > std::max(distinct, kLeastPeriod)) return std::nullopt;
  if (period < kLeastPeriod) period = std::min(round_up(kLeastPeriod, std::lcm(period, kVector)), inside);

  const bool is_signed = plan.type != DataType::QASYMM8;
  PReluTables tables;
  for (std::int32_t x = plan.zero_points[0]; x <= (is_signed ? INT8_MAX : UINT8_MAX); ++x) {
    tables.positives.push_back(static_cast<std::uint8_t>(reference::typed::binary_element(plan, x, 0, 0)));
  }
  for (std::int32_t i = 0; i < period; ++i) {
    const std::int32_t at = plan.loop.offsets(i)[1];
    const std::int32_t stored =
        is_signed ? static_cast<const std::int8_t*>(slopes)[at] : static_cast<const std::uint8_t*>(slopes)[at];
    tables.slopes.push_back(static_cast<std::int16_t>(stored - plan.zero_points[1]));
  }
  return tables;
}

}  // namespace trefoil::codegen
