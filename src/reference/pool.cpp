#include "reference/pool.h"

#include "core/dispatch.h"

namespace trefoil::reference {

void pool(const PoolPlan& plan, const void* input, void* output) {
  with_numeric_type(plan.type, [&](auto element) {
    using T = decltype(element);
    typed::pool(plan, static_cast<const T*>(input), static_cast<T*>(output));
  });
}

}  // namespace trefoil::reference
