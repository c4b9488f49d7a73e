#include "reference/mean.h"

#include "core/dispatch.h"

namespace trefoil::reference {

void mean(const MeanPlan& plan, const void* input, void* output) {
  with_numeric_type(plan.input.type, [&](auto element) {
    using T = decltype(element);
    typed::mean(plan, static_cast<const T*>(input), static_cast<T*>(output));
  });
}

}  // namespace trefoil::reference
