#include "reference/convolution.h"

#include "core/dispatch.h"

namespace trefoil::reference {

void convolution(const ConvolutionPlan& plan, const void* input, const void* weights, const ConvolutionExtras& extras,
                 void* output) {
  with_numeric_type(plan.input.type, [&](auto element) {
    using T = decltype(element);
    const auto write = [&](auto* to) {
      typed::convolution(plan, static_cast<const T*>(input), static_cast<const typed::Weight<T>*>(weights), extras, to);
    };
#ifndef TREFOIL_FREESTANDING  // No layer in firmware keeps its sums, so the loop would only take up flash.
    if constexpr (sizeof(T) == 1) {
      if (plan.keeps_sums) return write(static_cast<std::int32_t*>(output));
    }
#endif
    write(static_cast<T*>(output));
  });
}

void matmul(const MatMulPlan& plan, const Multiplier* multipliers, const void* a, const void* b, void* output) {
  with_numeric_type(plan.product.input.type, [&](auto element) {
    using T = decltype(element);
    typed::matmul(plan, multipliers, static_cast<const T*>(a), static_cast<const typed::Weight<T>*>(b),
                  static_cast<T*>(output));
  });
}

}  // namespace trefoil::reference
