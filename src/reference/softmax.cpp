#include "reference/softmax.h"

#include <cmath>

#include "core/dispatch.h"

namespace trefoil::reference {

void fill_softmax_table(const SoftmaxPlan& plan, std::int32_t* table) {
  for (std::size_t i = 0; i < kSoftmaxTableSize; ++i) {
    const auto below = static_cast<double>(i < 256 ? i : (i - 256) * 256);
    table[i] = static_cast<std::int32_t>(std::round(0x1p30 * std::exp(-below * plan.beta * plan.input.scale)));
  }
}

void softmax(const SoftmaxPlan& plan, const std::int32_t* table, const void* input, void* output) {
  with_numeric_type(plan.input.type, [&](auto element) {
    using T = decltype(element);
    typed::softmax(plan, table, static_cast<const T*>(input), static_cast<T*>(output));
  });
}

}  // namespace trefoil::reference
