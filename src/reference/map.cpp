#include "reference/map.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"

namespace trefoil::reference {
namespace {

using Function = Activation::Kind;
using Method = MapPlan::Method;
using typed::kIntervals;

// In double, so that the table does not depend on the last bit of a C library's float functions.
std::int16_t table_entry(const MapPlan& plan, std::int32_t x) {
  if (plan.ties_to_even) {
    const float real = plan.input.scale * static_cast<float>(x);
    return static_cast<std::int16_t>(quantize(real, plan.output.scale, plan.stage, /*ties_to_even=*/true));
  }
  if (plan.function == Function::Clamp || plan.function == Function::LeakyRelu) {
    return static_cast<std::int16_t>(typed::rescaled(plan, x));
  }
  const double steps = typed::curve(plan, double{plan.input.scale} * x) / plan.output.scale;
  const double nearest = std::isnan(steps) ? 0 : std::round(std::clamp(steps, -1e6, 1e6));
  return static_cast<std::int16_t>(plan.stage.finish(static_cast<std::int32_t>(nearest)));
}

}  // namespace

std::size_t map_table_size(const MapPlan& plan) {
  if (plan.method == Method::Lookup) return 256;
  return plan.method == Method::Interpolate ? 2 * kIntervals + 1 : 0;
}

void fill_map_table(const MapPlan& plan, std::int16_t* table) {
  const auto size = static_cast<std::int32_t>(map_table_size(plan));
  for (std::int32_t i = 0; i < size; ++i) {
    const std::int32_t stored = plan.input.type == DataType::QASYMM8 || i < 128 ? i : i - 256;
    table[i] = table_entry(plan, plan.method == Method::Lookup ? stored - plan.input.zero_point
                                                               : (i - kIntervals) * (1 << plan.table_shift));
  }
}

void copy(const MapPlan& plan, const void* input, void* output) {
  if (plan.method == Method::Copy || plan.method == Method::Fill) {
    return with_bits_of(plan.output.type, [&](auto bits) {
      typed::move(plan, static_cast<const decltype(bits)*>(input), static_cast<decltype(bits)*>(output));
    });
  }
  // Every layer links this, for staging, so there is one loop instead of one for each pair of types.
  plan.loop.for_each([&](std::int32_t /*index*/, const Loop::Offsets& at) {
    float value = 0;
    with_float_type(plan.input.type, [&](auto in) {
      value = static_cast<float>(static_cast<const decltype(in)*>(input)[plan.input_offset + at[0]]);
    });
    with_float_type(plan.output.type, [&](auto out) {
      static_cast<decltype(out)*>(output)[plan.output_offset + at[1]] = static_cast<decltype(out)>(value);
    });
  });
}

void map(const MapPlan& plan, const std::int16_t* table, const void* input, void* output) {
  if (plan.method == Method::Copy || plan.method == Method::Fill) return copy(plan, input, output);
  with_numeric_type(plan.input.type, [&](auto in) {
    with_numeric_type(plan.output.type, [&](auto out) {
      typed::map(plan, table, static_cast<const decltype(in)*>(input), static_cast<decltype(out)*>(output));
    });
  });
}

}  // namespace trefoil::reference
