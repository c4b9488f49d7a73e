#include "reference/convolution.h"

#include "core/dispatch.h"

namespace trefoil::reference {

void convolution(const ConvolutionPlan& plan, const void* input, const void* weights, const ConvolutionExtras& extras,
                 void* output) {
  with_numeric_type(plan.input.type, [&](auto element) {
    using T = decltype(element);
    typed::convolution(plan, static_cast<const T*>(input), static_cast<const typed::Weight<T>*>(weights), extras,
                       static_cast<T*>(output));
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
