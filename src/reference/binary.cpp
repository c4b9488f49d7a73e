#include "reference/binary.h"

#include "core/dispatch.h"
#include "core/types.h"

namespace trefoil::reference {

void binary(const BinaryPlan& plan, const void* a, const void* b, const void* slopes, void* output) {
  const auto run = [&](auto element) {
    using T = decltype(element);
    typed::binary(plan, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<const T*>(slopes),
                  static_cast<T*>(output));
  };
  if (plan.type == DataType::S32) return run(std::uint32_t{});
  if (is_float(plan.type)) return with_float_type(plan.type, run);
  with_quantized_type(plan.type, run);
}

}  // namespace trefoil::reference
